/* Peer access: which device may reach which other's memory. It holds in one direction. */
#include "core.h"

static bool enabled[SIM_DEVICES][SIM_DEVICES];

int peer_possible(int *out, int device, int peer) {
  TRY(device_check(device));
  TRY(device_check(peer));
  return store(out, options.peers && device != peer);
}

int peer_enable(int peer, unsigned flags) {
  int device = current_device();
  TRY(device_check(peer));
  if (flags) return E_INVALID_VALUE;
  if (peer == device) return vendor.hip ? E_INVALID_DEVICE : E_INVALID_CONTEXT;
  if (!options.peers) return vendor.hip ? E_INVALID_DEVICE : E_PEER_UNSUPPORTED;
  TRY(capture_guard_unsafe_unless_hip());
  if (enabled[device][peer]) return E_PEER_ENABLED;
  enabled[device][peer] = true;
  return 0;
}

int peer_disable(int peer) {
  TRY(device_check(peer));
  if (!enabled[current_device()][peer]) return E_PEER_NOT_ENABLED;
  enabled[current_device()][peer] = false;
  return 0;
}

bool peer_reaches(int device, const Block *block) {
  return device == block->device || block->portable || enabled[device][block->device];
}

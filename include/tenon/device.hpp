// The C++ forms of device.h: devices and their memory here, and streams and kernels in the headers
// that this includes. Part of tenon.hpp.
#ifndef TENON_DEVICE_HPP_
#define TENON_DEVICE_HPP_

#include "launch.hpp"
#include "stream.hpp"

namespace tenon {

// The device that `TENON_DEVICE` names, or else the first GPU, or else the CPU.
inline DLDevice default_device() {
  DLDevice device;
  check(TenonDeviceDefault(&device));
  return device;
}

// The sizes of a device's memory, in bytes.
struct MemoryInfo {
  int64_t total;  // All of the device's memory.
  int64_t free;  // What the driver has left.
  int64_t used;  // What Tenon's tensors and graphs take.
  int64_t cached;  // What Tenon keeps for later tensors.
  int64_t cache_limit;  // See `set_cache_limit`.
};

// Says how much memory a device has, and how much of it Tenon holds.
inline MemoryInfo memory_info(DLDevice device) {
  TVMFFIObjectHandle handle = nullptr;
  check(TenonDeviceMemoryInfo(device.device_type, device.device_id, &handle));
  Map sizes(handle);
  auto get = [&](const char *name) { return sizes[name].as<int64_t>(); };
  return {get("total"), get("free"), get("used"), get("cached"), get("cache_limit")};
}

// Limits the memory of dropped tensors that Tenon keeps for reuse; see `TenonDeviceSetCacheLimit`.
inline void set_cache_limit(DLDevice device, int64_t bytes) {
  check(TenonDeviceSetCacheLimit(device.device_type, device.device_id, bytes));
}

// Waits for the whole device, and gives the memory of dropped tensors back to the driver.
inline void release_cache(DLDevice device) {
  check(TenonDeviceReleaseCache(device.device_type, device.device_id));
}

// Lets `device` use the memory of device `peer_id`. False if the hardware cannot.
inline bool enable_peer_access(DLDevice device, int32_t peer_id) {
  int32_t is_enabled = 0;
  check(TenonDeviceEnablePeerAccess(device.device_type, device.device_id, peer_id, &is_enabled));
  return is_enabled;
}

}  // namespace tenon

#endif  // TENON_DEVICE_HPP_

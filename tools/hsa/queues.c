/* Queues: rings of AQL packets, each of which a thread works through in order. */
#include <stdatomic.h>
#include <stdlib.h>

#include "stand_in.h"

typedef union {
  _Atomic uint16_t header; /* which HIP writes last; its low byte is the type */
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t value;
} Packet;

typedef struct {
  amd_queue_t visible; /* HIP reads a queue as one */
  Packet *ring;
  int device;
  _Atomic uint64_t read, written;
  bool destroyed;
} Queue;

static hsa_packet_type_t type_of(const Packet *packet) { return packet->header & 0xFF; }

/* Waits for the next packet. NULL once the queue is destroyed. */
static Packet *next_packet(Queue *queue) {
  Packet *packet = &queue->ring[queue->read % queue->visible.hsa_queue.size];
  lock();
  while (!queue->destroyed && type_of(packet) == HSA_PACKET_TYPE_INVALID) await_change(UINT64_MAX);
  if (queue->destroyed) packet = NULL;
  unlock();
  return packet;
}

static void await_dependencies(const Packet *packet) {
  switch (type_of(packet)) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
      return;
    case HSA_PACKET_TYPE_BARRIER_AND:
      for (size_t i = 0; i < sizeof packet->barrier.dep_signal / sizeof(hsa_signal_t); i++) {
        signal_await(packet->barrier.dep_signal[i], HSA_SIGNAL_CONDITION_EQ, 0, ALL_BITS);
      }
      return;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
      signal_await(packet->value.signal, packet->value.cond, packet->value.value,
                   packet->value.mask);
      return;
    default:
      fatal("packet type %d is unknown", type_of(packet));
  }
}

static void *run_queue(void *argument) {
  Queue *queue = argument;
  for (Packet *packet = next_packet(queue); packet; packet = next_packet(queue)) {
    await_dependencies(packet);
    uint64_t started = nanoseconds();
    if (type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      kernel_run(&packet->dispatch, queue->device);
    }
    hsa_signal_t completion = packet->dispatch.completion_signal; /* the same place in all */
    packet->header = HSA_PACKET_TYPE_INVALID;
    queue->read++;
    signal_complete(completion, started);
  }
  free(queue->ring);
  free(queue);
  return NULL;
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*)(hsa_status_t, hsa_queue_t *, void *), void *, uint32_t,
                              uint32_t, hsa_queue_t **out) {
  Queue *queue = aligned_alloc(_Alignof(Queue), sizeof *queue);
  Packet *ring = aligned_alloc(sizeof *ring, size * sizeof *ring);
  if (!queue || !ring) fatal("out of memory");
  for (uint32_t i = 0; i < size; i++) ring[i].header = HSA_PACKET_TYPE_INVALID;
  *queue = (Queue){.visible.hsa_queue = {.type = type, .base_address = ring, .size = size},
                   .ring = ring,
                   .device = agent.handle - FIRST_GPU};
  *out = &queue->visible.hsa_queue;
  /* Ringing the doorbell wakes the queue's thread, as any change to a signal does. */
  hsa_signal_create(0, 0, NULL, &(*out)->doorbell_signal);
  spawn(run_queue, queue);
  return OK;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *queue) {
  lock();
  ((Queue *)queue)->destroyed = true;
  wake_all();
  unlock();
  return OK;
}

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t *queue, uint64_t count) {
  return atomic_fetch_add(&((Queue *)queue)->written, count);
}

uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *queue) {
  return ((const Queue *)queue)->written;
}

uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *queue) {
  return ((const Queue *)queue)->read;
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue) {
  return ((const Queue *)queue)->read;
}

/* Hints, which change no result. */
hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t *, hsa_amd_queue_priority_t) { return OK; }
hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t *, uint32_t, const uint32_t *) {
  return OK;
}

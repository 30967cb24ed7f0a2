/* A stand-in for ROCr, the HSA layer beneath AMD's HIP runtime, as its own files see it.
 *
 * Preloaded, it lets the real libamdhip64 start with two gfx942 devices and no GPU. It defines only
 * the HSA functions that HIP needs for streams, memory, graphs and modules. Queues and copy engines
 * are threads, and a kernel is a host function that is found by name (hsa_kernels.h). */
#ifndef TENON_HSA_STAND_IN_H
#define TENON_HSA_STAND_IN_H

#pragma GCC visibility push(default)
#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#pragma GCC visibility pop

#include "hsa_kernels.h"

#define OK HSA_STATUS_SUCCESS
/* Returns from a query with its answer, which has the size that the header gives the attribute. */
#define ANSWER(type, ...)         \
  do {                            \
    *(type *)out = (__VA_ARGS__); \
    return OK;                    \
  } while (0)

/* An agent's handle. */
enum { CPU = 1, FIRST_GPU, AGENT_END = FIRST_GPU + SIM_DEVICES };
#define AGENT_MEMORY ((size_t)8 << 30)
enum { COPY_ENGINES = 2 };

/* threads.c. One lock guards all state, and every change to a signal wakes every waiter. */
void lock(void);
void unlock(void);
void wake_all(void);
void await_change(uint64_t deadline); /* holding the lock; UINT64_MAX is no deadline */
enum { BILLION = 1000000000 };
uint64_t nanoseconds(void);
void spawn(void *(*body)(void *), void *argument);
void *zeroed(size_t bytes);
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* signals.c */
enum { ALL_BITS = -1 }; /* a mask */
void signal_await(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t value,
                  int64_t mask);
void signal_complete(hsa_signal_t signal, uint64_t started);

/* memory.c */
size_t memory_available(uint64_t agent);
/* The host's pointer to memory that a device addresses. Freed memory ends the process. */
void *memory_reach(const void *address, size_t bytes);

/* copies.c */
typedef struct {
  const char *start;
  size_t row_pitch, slice_pitch;
} Rows;
void copy_box(Rows to, Rows from, size_t width, size_t height, size_t depth);

/* code.c and blits.c */
void kernel_run(const hsa_kernel_dispatch_packet_t *packet, int device);
bool blit_run(const char *name, const void *arguments); /* false if it is none of HIP's own */

#endif

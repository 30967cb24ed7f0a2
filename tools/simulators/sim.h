/* How a test controls a simulated driver: CUDA, HIP or ACL (ascend/front.h says how that
 * differs). Needs no vendor header; link with -ldl.
 *
 *   const Sim *sim = sim_open(getenv("TENON_CUDA_LIBRARY"));   // the file that Tenon will open
 *   for (int64_t n = 1;; n++) {                                // fail each driver call in turn
 *     sim->fail(NULL, n, 999);
 *     int status = scenario();
 *     const char *call = sim->failed();                        // NULL: fewer than n calls
 *     if (!call) break;
 *     ...
 *   }
 *
 * Each simulator has two devices, on the PCI buses 1A and 1B. Device addresses fault when the host
 * touches them, and are never reused; new memory holds SIM_POISON. Queued work runs only when a
 * wait, a second query or a dependency forces it, and host buffers are read and written then. A
 * graph's branches run in the reverse of the order in which they were recorded.
 *
 * A call that a real driver refuses cleanly (out of memory, a bad launch size, pitch or image, an
 * unknown kernel, beginning a capture twice) only returns its status. A *violation* is a bug in the
 * caller: no context, the wrong device, a stale handle, a bad address, freeing what queued work
 * uses, harming a capture, a call after fork. It is printed and counted whatever the call returns,
 * and a process that exits with violations that it has not taken exits with SIM_EXIT_VIOLATION.
 *
 * Stricter than the real drivers, on purpose:
 *  - A stream, graph, module or device memory is used and released with its own device current.
 *    Only asking a stream for its owner or capture status, and waiting for, querying or timing an
 *    event, works from another device.
 *  - Without peer access, only peer copies and copies of inferred direction may touch another
 *    device's memory.
 *  - Enabling peer access is "unsafe" in captures.
 *  - A capture may not record pageable memory. A binary image stays as it is until its unload.
 *  - CUDA: a capture may not record a peer copy, only one of inferred direction.
 *  - HIP: destroying a stream, event or executable graph with work in flight is a violation, as is
 *    any call after exit, except for error text or the last error. So is a second end after 904.
 *  - HIP gives the statuses of AMD's 6.3.3 or 7.2.4, as ../probe checks. What those let pass, but
 *    CUDA refuses, is still a violation. So is what they get wrong: a peer copy in a capture, and
 *    using an event, except to time or destroy it, whose stream is destroyed or now captures
 *    (HIP 7 lets the host ask after the latter).
 */
#ifndef TENON_SIM_H
#define TENON_SIM_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SIM_DEVICES = 2, SIM_POISON = 0xCD, SIM_EXIT_VIOLATION = 70 };

/* Device 0 has clusters, and device 1 has not. Apart from that flag, no two attributes have the
 * same value. The largest pitch is 1 MiB or less. */
typedef enum {
  SIM_MULTIPROCESSORS,
  SIM_WARP_SIZE,
  SIM_CAPABILITY_MAJOR,
  SIM_CAPABILITY_MINOR,
  SIM_THREADS_PER_BLOCK,
  SIM_THREADS_PER_MULTIPROCESSOR,
  SIM_BLOCK_X,
  SIM_BLOCK_Y,
  SIM_BLOCK_Z,
  SIM_GRID_X,
  SIM_GRID_Y,
  SIM_GRID_Z,
  SIM_SHARED_PER_BLOCK,
  SIM_SHARED_PER_BLOCK_OPT_IN,
  SIM_SHARED_PER_MULTIPROCESSOR,
  SIM_CLOCK_KHZ,
  SIM_MEMORY_CLOCK_KHZ,
  SIM_L2_BYTES,
  SIM_MAX_PITCH,
  SIM_CLUSTER_LAUNCH,
  SIM_ATTRIBUTES
} SimAttribute;

typedef struct {
  const char *name;         /* "Simulated GPU 0" */
  const char *architecture; /* as HIP gives it: "gfx942:sramecc+:xnack-" */
  size_t memory;
  int attributes[SIM_ATTRIBUTES];
} SimDevice;

typedef struct {
  /* Alive now. Managed memory counts under `allocations`; an executable graph under `graphs`.
   * A stream that HIP leaves capturing for good does not count. */
  int64_t allocations, allocated_bytes, pinned_blocks, streams, events, graphs, modules;
  int64_t retains, captures, pending_work;
  /* Of the calling thread. The capture mode is 0, global, unless a swap was not undone. */
  int64_t stack_depth, capture_mode;
  /* Since the start. `syncs` counts blocking waits; `device_syncs` those for a whole device. */
  int64_t inits, allocations_made, copies, launches, syncs, device_syncs;
  int64_t copies_through_host; /* between two devices, of which neither reaches the other */
  int64_t violations;
} SimCounters;

/* One run of a kernel. */
typedef struct {
  int device;
  unsigned grid[3], block[3], cluster[3]; /* the cluster is 0, 0, 0 where none was asked for */
  unsigned preferred_cluster[3], shared_bytes;
  bool cooperative, programmatic; /* the second is programmatic stream serialization */
  void **args; /* args[i] points to a copy of argument i */
  /* Where the host can reach `bytes` at a device address. NULL, with a violation, if they are out
   * of bounds, freed, pageable or another device's. */
  void *(*memory)(const void *address, size_t bytes);
} SimLaunch;

/* What cuTensorMapEncodeTiled writes here, so that a kernel's body can read it. The innermost
 * dimension is first, `strides` are bytes and start with the second, and enums are CUDA's. Of
 * an im2col map, box[0] is the channels of a pixel and box[1] the pixels of a column. */
enum { SIM_TENSOR_MAP_RANK = 5 };
typedef struct {
  void *address;
  uint64_t sizes[SIM_TENSOR_MAP_RANK], strides[SIM_TENSOR_MAP_RANK - 1];
  uint16_t box[SIM_TENSOR_MAP_RANK], steps[SIM_TENSOR_MAP_RANK];
  uint8_t type, element_bits, rank, interleave, swizzle, promotion, fill;
  bool im2col;
  int16_t lower[SIM_TENSOR_MAP_RANK - 2], upper[SIM_TENSOR_MAP_RANK - 2];
  uint32_t mark;
} SimTensorMap;

/* Runs once for the whole grid, and may not call the driver. Returns 0, or a status such as 700
 * that then sticks to every call. */
typedef int (*SimKernel)(const SimLaunch *launch);

/* The size of an argument that has this letter in a kernel's signature (see `define_kernel`). */
static inline size_t sim_argument_bytes(char letter) {
  if (letter == 'b') return 1;
  if (letter == 'h') return 2;
  if (letter == 'i' || letter == 'f') return 4;
  return letter == 't' ? sizeof(SimTensorMap) : 8;
}

typedef enum { SIM_DEVICE_MEMORY, SIM_PINNED_MEMORY, SIM_MANAGED_MEMORY } SimMemory;
typedef enum { SIM_GLOBAL, SIM_THREAD_LOCAL, SIM_RELAXED } SimCaptureMode;

/* Nothing here counts as a driver call, is failed by `fail`, or initialises the driver. */
typedef struct {
  int32_t device_type; /* DLPack's: 2, 10 or 21 */
  const SimDevice *devices;

  /* Sets an option. TENON_SIM_CUDA and TENON_SIM_HIP do so at load: "devices=0,version=11080".
   *   devices          2, 1, or 0 for "no device" (100) from init
   *   version          what the driver reports; on HIP it also picks the rules of 6 or of 7,
   *                    and before 6.3 the opt-in limit of shared memory is reported as 0
   *   stub             1: CUDA's link stub, where every call gives 34 and writes nothing
   *   memory           bytes that each device can hold before "out of memory"; 0 for all it has
   *   pageable_blocks  1: an asynchronous copy of pageable memory waits for its stream
   *   refuse_pitches   1: every device-to-device 2D copy is refused
   *   peers            0: neither device can be given access to the other
   *   sticky           a status such as 700: queued work is lost and calls give it; 0 clears it
   *   shutdown         1: as after exit, which is also noticed unasked */
  void (*set)(const char *option, int64_t value);

  /* Has the nth call from now (1 is the next) of `function`, or of any if NULL, give `status`.
   * n = 0 disarms. Names may leave out "_v2". Error text and the last error are never failed.
   * A failed call does nothing, except that one which waits, releases, ends a capture, or restores
   * the context, device or capture mode still does so: no caller could make up for that. */
  void (*fail)(const char *function, int64_t nth, int status);
  /* Disarms, and gives the name (less "_v2") of the call that was failed, or NULL if none was. */
  const char *(*failed)(void);
  /* Calls so far of one function, or of all if NULL. */
  int64_t (*calls)(const char *function);

  SimCounters (*counters)(void);
  /* Forgives the violations so far, a forked child's too, and gives their number. */
  int64_t (*take_violations)(void);
  /* The text of the latest violation, or "". */
  const char *(*last_violation)(void);

  /* Gives the kernel `name` a body. `signature` has a letter an argument: p for a pointer, whose
   * memory must stay alive until the kernel has run, and b, h, i, f, l, d for 1, 2, 4, 4, 8 and 8
   * bytes, t for a SimTensorMap, and s for a struct, whose size only a real image can give.
   *
   * A module has the kernels that its image names: real PTX, cubin, fatbin, hsaco and bundle files
   * work, whatever their architecture. Where the image records a kernel's parameters, their number
   * and sizes are its own, the letters only mark the pointers, and only a launch needs a body. A
   * compressed bundle, or a fatbin whose entries all are, has every kernel and records none. */
  void (*define_kernel)(const char *name, const char *signature, SimKernel body);
  /* A small image, to free(), that names the space-separated kernels: PTX (with a NUL that `size`
   * leaves out) on CUDA unless `binary`, else ELF for this vendor. */
  void *(*image)(const char *names, bool binary, size_t *size);

  /* The rest plays the host's framework or a kernel library. Streams are native handles, and
   * results are driver statuses. */

  /* Launches a defined kernel on one thread of one block, as a kernel library would: the stream's
   * device must be current, and a capture records it. */
  int (*launch)(const char *name, void *stream, void **args);
  /* This thread's device, or -1 where CUDA has no context; and a token for the exact context. */
  int (*current_device)(void);
  const void *(*current_context)(void);
  /* Replaces this thread's context or device. On CUDA, -1 is no context, and `primary` false is
   * one that the host created, in which any work is a violation. */
  void (*set_current)(int device, bool primary);
  /* This thread's HIP error, as hipGetLastError would give it. Peeking does not clear it. */
  int (*peek_last_error)(void);

  void *(*allocate)(int device, size_t bytes, SimMemory kind);
  void (*release)(void *address);
  /* Where the host can reach device memory as it is now, with no queued work run; else NULL. */
  void *(*peek)(const void *address, size_t bytes);

  void *(*stream_create)(int device, bool blocking);
  /* A stream of a green context, on CUDA. It takes only events that were made in that context. */
  void *(*green_stream_create)(int device);
  /* Lower is more urgent: 0 to -5 on CUDA, 1 to -1 on HIP. */
  int (*stream_priority)(void *stream);
  int (*stream_synchronize)(void *stream);
  int (*stream_destroy)(void *stream);
  /* Runs all queued work of both devices. */
  void (*drain)(void);

  /* The host's own capture, on this thread. Ending gives 0 if it was unharmed; the graph is then
   * launched `launches` times and waited for, and destroyed. */
  int (*capture_begin)(void *stream, SimCaptureMode mode);
  int (*capture_end)(void *stream, int launches);
  /* Invalidates the capture on a stream, as a faulty kernel library would, with no violation. */
  void (*capture_invalidate)(void *stream);
  /* A global capture that belongs to another thread. Ending gives 0 if it was unharmed. */
  void (*foreign_capture_begin)(int device);
  int (*foreign_capture_end)(void);
} Sim;

/* The controls of the simulator in the file `path`; NULL if that is NULL or no simulator. */
static inline const Sim *sim_open(const char *path) {
  void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
  return library ? (const Sim *)dlsym(library, "tenon_sim") : NULL;
}

#endif

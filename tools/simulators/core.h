/* The simulator's core, as its own files and the vendors' fronts see it. Everything here runs
 * under one lock, between `enter` and `leave`, and returns a driver status. */
#ifndef TENON_SIM_CORE_H
#define TENON_SIM_CORE_H

#include "sim.h"

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs);
#define TRY(call)                \
  do {                           \
    int status_ = (call);        \
    if (status_) return status_; \
  } while (0)

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* The statuses that both vendors number alike: ours, the number, CUDA's name, HIP's name, text.
 * Each front asserts the numbers against its header. */
#define STATUSES(X)                                                                               \
  X(INVALID_VALUE, 1, INVALID_VALUE, InvalidValue, "invalid argument")                            \
  X(OUT_OF_MEMORY, 2, OUT_OF_MEMORY, OutOfMemory, "out of memory")                                \
  X(NOT_INITIALIZED, 3, NOT_INITIALIZED, NotInitialized, "initialization error")                  \
  X(DEINITIALIZED, 4, DEINITIALIZED, Deinitialized, "driver shutting down")                       \
  X(NO_DEVICE, 100, NO_DEVICE, NoDevice, "no " PLATFORM "-capable device is detected")            \
  X(INVALID_DEVICE, 101, INVALID_DEVICE, InvalidDevice, "invalid device ordinal")                 \
  X(INVALID_IMAGE, 200, INVALID_IMAGE, InvalidImage, "device kernel image is invalid")            \
  X(INVALID_CONTEXT, 201, INVALID_CONTEXT, InvalidContext, "invalid device context")              \
  X(NO_BINARY, 209, NO_BINARY_FOR_GPU, NoBinaryForGpu, "no kernel image for this device")         \
  X(PEER_UNSUPPORTED, 217, PEER_ACCESS_UNSUPPORTED, PeerAccessUnsupported, "no peer access")      \
  X(BAD_PTX, 218, INVALID_PTX, InvalidKernelFile, "the kernel text did not compile")              \
  X(INVALID_HANDLE, 400, INVALID_HANDLE, InvalidHandle, "invalid resource handle")                \
  X(ILLEGAL_STATE, 401, ILLEGAL_STATE, IllegalState, "not allowed in the present state")          \
  X(NOT_FOUND, 500, NOT_FOUND, NotFound, "named symbol not found")                                \
  X(NOT_READY, 600, NOT_READY, NotReady, "device not ready")                                      \
  X(ILLEGAL_ADDRESS, 700, ILLEGAL_ADDRESS, IllegalAddress, "an illegal memory access")            \
  X(OUT_OF_RESOURCES, 701, LAUNCH_OUT_OF_RESOURCES, LaunchOutOfResources, "too many resources")   \
  X(PEER_ENABLED, 704, PEER_ACCESS_ALREADY_ENABLED, PeerAccessAlreadyEnabled, "already enabled")  \
  X(PEER_NOT_ENABLED, 705, PEER_ACCESS_NOT_ENABLED, PeerAccessNotEnabled, "not enabled")          \
  X(CONTEXT_DESTROYED, 709, CONTEXT_IS_DESTROYED, ContextIsDestroyed, "context is destroyed")     \
  X(LAUNCH_FAILED, 719, LAUNCH_FAILED, LaunchFailure, "unspecified launch failure")               \
  X(NOT_SUPPORTED, 801, NOT_SUPPORTED, NotSupported, "operation not supported")                   \
  X(UNSUPPORTED, 900, STREAM_CAPTURE_UNSUPPORTED, StreamCaptureUnsupported, "not while capturing") \
  X(INVALIDATED, 901, STREAM_CAPTURE_INVALIDATED, StreamCaptureInvalidated, "capture invalidated") \
  X(MERGE, 902, STREAM_CAPTURE_MERGE, StreamCaptureMerge, "would merge two captures")             \
  X(UNMATCHED, 903, STREAM_CAPTURE_UNMATCHED, StreamCaptureUnmatched, "capture began elsewhere")  \
  X(UNJOINED, 904, STREAM_CAPTURE_UNJOINED, StreamCaptureUnjoined, "capture has unjoined work")   \
  X(ISOLATION, 905, STREAM_CAPTURE_ISOLATION, StreamCaptureIsolation, "would leave the capture")  \
  X(IMPLICIT, 906, STREAM_CAPTURE_IMPLICIT, StreamCaptureImplicit, "legacy stream in a capture")  \
  X(CAPTURED_EVENT, 907, CAPTURED_EVENT, CapturedEvent, "event was recorded in a capture")        \
  X(WRONG_THREAD, 908, STREAM_CAPTURE_WRONG_THREAD, StreamCaptureWrongThread, "wrong thread")     \
  X(UNKNOWN, 999, UNKNOWN, Unknown, "unknown error")
#define X(name, number, cuda, hip, text) E_##name = number,
enum { STATUSES(X) };
#undef X

enum { STATUS_NONE, STATUS_ACTIVE, STATUS_INVALIDATED }; /* of a capture */
enum { NON_BLOCKING = 1 };                               /* a stream's flag */
enum { BLOCKING_SYNC = 1, NO_TIMING = 2 };               /* an event's flags */
enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };       /* handles of the default streams */
enum { NO_DEVICE = -1 };

/* What a front tells the core. */
typedef struct {
  bool hip, ascend; /* neither is CUDA, whose contexts Ascend shares */
  const char *name;
  const char *options_variable;
  int device_type; /* DLPack's */
  int elf_machine;
  int version;
  int least_priority, greatest_priority;
  int stub, bad_launch, bad_pitch, bad_direction, bad_cluster, ptx_too_new; /* statuses */
} Vendor;
extern const Vendor vendor;

/* driver.c: entering and leaving a call, options, faults and violations. */

typedef struct {
  int64_t devices, version, stub, memory, pageable_blocks, refuse_pitches, peers, sticky, shutdown;
} Options;
extern Options options;
extern SimCounters totals;

typedef struct {
  int device;
  bool primary, green; /* a green context is a part of the primary one, and counts as it */
} Context;

enum { STACK_LIMIT = 64 };
typedef struct {
  uint64_t id;
  const Context *stack[STACK_LIMIT]; /* CUDA's contexts; on HIP, those that a set replaced */
  int depth;
  int device;          /* HIP's current one */
  int device_override; /* counts as current while a control acts on it; else NO_DEVICE */
  int capture_mode;
  int last_error;
  const char *call;  /* the one in progress */
  int forced_status; /* what that call returns whatever its body does, or 0 */
  bool in_work;
  void *streams[SIM_DEVICES]; /* the per-thread default streams */
} Thread;
extern _Thread_local Thread thread;

enum {
  BEFORE_INIT = 1,   /* answers before init */
  NEEDS_CONTEXT = 2, /* needs a current primary context */
  COMPLETES = 4,     /* takes effect even when it is made to fail */
  SURVIVES = 8,      /* works after a sticky error */
  MAY_BLOCK = 16,    /* opens files or sleeps in a real driver, so it is a cancellation point */
  RESTORES = SURVIVES | COMPLETES, /* puts back the thread's context, device or capture mode */
};
/* `enter` says whether to run the body; `leave` gives the status of the whole call. */
bool enter(const char *call, int flags);
int leave(int status);
#define CALL(flags, body) leave(enter(__func__, flags) ? (body) : 0)

void lock(void);
void unlock(void);
int violation(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
int driver_init(unsigned flags);
int driver_last_error(const char *call, bool take);
bool hip_7(void);
void option_set(const char *name, int64_t value);
void fault_arm(const char *function, int64_t nth, int status);
const char *fault_disarm(void);
int64_t call_count(const char *function);
int64_t violation_count(bool take);
const char *violation_text(void);

/* table.c: sorted tables, and handles that are never reused. */

typedef struct {
  struct Entry {
    uintptr_t key;
    void *value;
  } *entries;
  size_t count, capacity;
} Table;
void *zeroed(size_t bytes);
void table_insert(Table *table, uintptr_t key, void *value);
void table_remove(Table *table, uintptr_t key);
void *table_floor(const Table *table, uintptr_t key); /* the value at the last key <= `key` */
void *handle_new(Table *table, void *value);
void *handle_find(const Table *table, const void *handle);
#define EACH(Type, item, table)                                                            \
  for (size_t at_ = 0; at_ < (table).count; at_++)                                         \
    for (Type *item = (table).entries[at_].value, *once_ = item; once_; once_ = NULL)

/* device.c: the devices, and which is current. */

extern const SimDevice devices[SIM_DEVICES];
extern const Context primary_contexts[SIM_DEVICES];
extern const Context green_contexts[SIM_DEVICES];
int store(int *out, int value);
int device_check(int device);
int device_count(int *out);
int device_get(int *out, int ordinal);
int device_name(char *out, int size, int device);
int device_pci_id(char *out, int size, int device);
int device_attribute(int *out, int attribute, int device); /* -1 for one that is not simulated */
int device_memory(size_t *out, int device);
int current_device(void);
int require_current(int device, const char *what);
const Context *context_current(void);
const Context *context_for_new(void); /* the one that a new stream or event belongs to */
int context_check(const Context *context);
int context_retain(const Context **out, int device);
int context_release(int device);
int context_push(const Context *context);
int context_pop(const Context **out);
int context_set(const Context *context);
void context_set_by_host(int device, bool primary);
bool device_set_restores(int device);
int device_set(int device);

/* stream.c: queues of work. */

typedef struct {
  uintptr_t address;
  size_t bytes;
} Span;

/* A place in a stream's queue. */
typedef struct {
  void *stream;
  uint64_t position;
} Point;

enum { ARGUMENT_LIMIT = 32, ARGUMENT_WORDS = 160, CAPTURE_STREAMS = 16 };
/* Nodes that are added to a capture's graph directly count as the work of this member. */
enum { ADDED_NODES = CAPTURE_STREAMS - 1 };
/* A vector clock: how much of each captured stream's work is known to come before. */
typedef struct {
  uint32_t of[CAPTURE_STREAMS];
} Clock;

typedef struct Work {
  struct Work *next;
  void (*run)(struct Work *work); /* NULL for a bare wait */
  int device;
  Point after;
  /* In a capture: which of its streams has this work, and what must run first. */
  int member;
  Clock needs;
  /* The driver's memory that it uses. A peer copy may reach into any device. */
  Span spans[ARGUMENT_LIMIT];
  int span_count;
  bool any_device;
  void *module;
  union {
    struct {
      uintptr_t to, from;
      size_t to_pitch, from_pitch, width, height;
    } copy;
    struct {
      uint32_t value;
      size_t size;
    } fill;
    struct {
      void *event;
      uint64_t generation;
    } mark;
    struct {
      SimKernel body;
      SimLaunch launch;
      uint8_t starts[ARGUMENT_LIMIT];
      uint64_t words[ARGUMENT_WORDS];
    } kernel;
    struct {
      void (*function)(void *);
      void *data;
    } callback;
  };
} Work;

typedef struct Capture Capture;
typedef struct {
  void *handle;
  const Context *context;
  int device, priority;
  bool blocking, legacy, destroyed;
  bool hidden; /* a default stream, or another thread's: no caller created it */
  Work *first, *last;
  uint64_t queued, done; /* counts of work */
  uint64_t polled;       /* `queued`, when a query last answered "not ready" */
  Capture *capture;
  Clock clock;
  void *dependencies[CAPTURE_STREAMS]; /* as it last reported them */
  /* HIP refuses work on a stream whose capture ended in one of these ways. */
  bool ended_invalidated, ended_unjoined;
  /* HIP leaves a failed capture's forks capturing, until this stream ends one or is destroyed. */
  void *stranded_by;
} Stream;
extern Table streams;

int stream_find(void *handle, Stream **out);
int stream_use(void *handle, Stream **out); /* also requires its device to be current */
int stream_create(void **out, unsigned flags);
int stream_create_in(const Context *context, void **out, unsigned flags, int priority);
int stream_priority_range(int *least, int *greatest);
int stream_priority(void *handle, int *out);
int stream_device(void *handle, int *out);
bool stream_left_capturing(const Stream *stream); /* by HIP, after its capture failed */
int stream_destroy(void *handle);
int stream_submit(Stream *stream, const Work *work);
void stream_append(Stream *stream, const Work *work);
int stream_synchronize(void *handle);
int stream_query(void *handle);
Point stream_end(const Stream *stream);
bool point_done(Point point);
void run_until(Point point); /* and whatever that work waits for */
void device_drain(int device);
int device_synchronize(void);

/* event.c */

extern Table events;
int event_create(void **out, unsigned flags);
int event_destroy(void *handle);
int event_record(void *handle, void *stream);
int event_wait(void *stream, void *handle, unsigned flags);
int event_synchronize(void *handle);
int event_query(void *handle);
int event_elapsed(float *milliseconds, void *start, void *end);

/* memory.c */

typedef struct {
  uintptr_t address;
  size_t bytes;
  unsigned char *backing;
  SimMemory kind;
  int device;
  bool portable;
  int64_t pending;
} Block;
extern Table blocks;

Block *block_at(uintptr_t address);
bool driver_owns(uintptr_t address);
int span_check(Span span, int device); /* from any device if NO_DEVICE */
void *span_host(Span span);
int memory_allocate(uintptr_t *out, size_t bytes, SimMemory kind, bool portable);
int memory_free(uintptr_t address, bool pinned);
int memory_info(size_t *available, size_t *total);
Block *memory_block(uintptr_t *out, size_t bytes, SimMemory kind, int device);
void memory_retire(Block *block);

/* peer.c */

int peer_possible(int *out, int device, int peer);
int peer_enable(int peer, unsigned flags);
int peer_disable(int peer);
bool peer_reaches(int device, const Block *block);

/* copy.c */

typedef enum { ON_HOST, ON_DEVICE, ANYWHERE } Side;
typedef struct {
  uintptr_t address;
  Side side;
  size_t pitch;
} End;
int copy_submit(Stream *stream, End to, End from, size_t width, size_t height, bool peer);
int copy_linear(End to, End from, size_t bytes, void *stream);
int copy_rows(End to, End from, size_t width, size_t height, void *stream);
int copy_peer(uintptr_t to, int to_device, uintptr_t from, int from_device, size_t bytes,
              void *stream);
int copy_blocking(End to, End from, size_t bytes);
int fill(uintptr_t address, uint32_t value, size_t size, size_t count, void *stream);

/* capture.c, nodes.c and graph.c */

/* Recorded work, shared by a graph and its executable forms. */
typedef struct {
  int device, owners;
  Work *first, *last;
} Program;

struct Capture {
  void *handle;
  int mode;
  uint64_t thread;
  bool invalidated;
  bool crossed; /* HIP, after a wait for another capture */
  Stream *members[CAPTURE_STREAMS]; /* the first is where it began */
  int member_count;
  Program *program;
};
extern Table captures, graphs, executables;

void clock_merge(Clock *clock, const Clock *other);
int capture_begin(void *stream, int mode);
int capture_end(void *stream, void **graph);
void capture_forget(Stream *stream); /* as HIP does when it destroys a stream */
int capture_status(void *stream, int *out);
int capture_info(void *stream, int *status, uint64_t *id, void **graph, void ***nodes,
                 size_t *count);
int capture_update_dependencies(void *stream, void *const *nodes, size_t count, bool replace);
int capture_add_empty_node(void **out, void *graph, void *const *nodes, size_t count);
int capture_exchange_mode(int *mode);
int capture_record(Stream *stream, const Work *work);
int capture_join(Capture *capture, Stream *stream, const Clock *clock);
/* Invalidates a capture, with a violation that says `how`, and returns `status`. */
int capture_break(Capture *capture, int status, const char *how);
/* The same, except on HIP, which allows the call: there it is only a violation. */
int capture_break_unless_hip(Capture *capture, int status, const char *how);
/* Each guard breaks the open captures that forbid one kind of call, and gives the call's status. */
int capture_guard_unsafe(void);
int capture_guard_unsafe_unless_hip(void);
int capture_guard_unsafe_unless_hip_6(void);
int capture_guard_legacy(const Stream *stream, bool copies);
int capture_guard_blocking_copy(void);
int capture_guard_device(int device);
int capture_guard_wait(Stream *stream);
void program_append(Program *program, Work *work);
void program_release(Program *program);
int graph_destroy(void *graph);
int graph_instantiate(void **out, void *graph, unsigned long long flags);
int graph_upload(void *executable, void *stream);
int graph_launch(void *executable, void *stream);
int executable_destroy(void *executable);

/* image.c, parameters.c and kernel.c */

enum { IMAGE_MEMBERS = 16 };
typedef struct {
  const char *bytes;
  size_t size;
  bool text, opaque; /* nothing can be read from an opaque one */
  /* Where each readable ELF file or PTX text starts. */
  size_t members[IMAGE_MEMBERS];
  int member_count;
} Image;
typedef struct {
  size_t count, sizes[ARGUMENT_LIMIT];
} Parameters;
/* None if the image records none, or is compressed. */
Parameters image_parameters(Image image, const char *kernel);
int image_read(const void *data, Image *out);
bool image_names(Image image, const char *kernel);
void *image_make(const char *names, bool binary, size_t *size);

enum { TENSOR_MAP_MARK = 0x70616D };
extern Table modules;
void kernel_define(const char *name, const char *signature, SimKernel body);
int kernel_launch(void *function, SimLaunch launch, void *stream, void **extra);
int kernel_launch_by_name(const char *name, void *stream, void **args);
int kernel_call_host(void *stream, void (*function)(void *), void *data);
int kernel_allow_shared(void *function, int bytes);
int kernel_allow_large_clusters(void *function, bool allowed);
int kernel_parameter(void *function, size_t index, size_t *offset, size_t *size);
int module_load(void **out, const void *image);
int module_unload(void *module);
int module_function(void **out, void *module, const char *name);
int module_check(void *module);
void module_count_work(void *module, int change);

#endif

/* Kernels that call back, keep values, wait and fail, to show what the package does then. */
#include <pthread.h>
#include <signal.h>
#include <tenon/tenon.h>
#include <unistd.h>

#include "sim.h"

/* Returns its last argument. */
TENON_KERNEL(last) { return TVMFFIAnyViewToOwnedAny(&args[num_args - 1], result); }

TENON_KERNEL(as_int) {
  int64_t number;
  if (TenonArgCount(num_args, 1) || TenonArgInt(args, 0, "number", &number)) return -1;
  *result = TenonAnyInt(number);
  return 0;
}

TENON_KERNEL(as_float) {
  double number;
  if (TenonArgCount(num_args, 1) || TenonArgFloat(args, 0, "number", &number)) return -1;
  *result = TenonAnyFloat(number);
  return 0;
}

/* A new tensor like x, from the host's allocator. */
TENON_KERNEL(empty_like) {
  DLTensor *x;
  TVMFFIObjectHandle out;
  if (TenonArgTensor(args, 0, "x", TENON_ANY_DTYPE, TENON_ANY_NDIM, TENON_ANY_DEVICE, &x) ||
      TVMFFIEnvTensorAlloc(x, &out)) {
    return -1;
  }
  *result = TenonAnyObject(out);
  return 0;
}

TENON_KERNEL(has_allocator) {
  *result = TenonAnyInt(TVMFFIEnvGetDLPackManagedTensorAllocator() != NULL);
  return 0;
}

/* Calls its first argument with the rest. */
TENON_KERNEL(apply) {
  return TVMFFIFunctionCall(args[0].v_obj, (TVMFFIAny *)args + 1, num_args - 1, result);
}

typedef struct {
  TVMFFIObjectHandle function, error;
  TVMFFIAny *result;
} Job;

static void *run_job(void *context) {
  Job *job = context;
  if (TVMFFIFunctionCall(job->function, NULL, 0, job->result)) TVMFFIErrorMoveFromRaised(&job->error);
  return NULL;
}

TENON_KERNEL(apply_on_a_thread) {
  Job job = {args[0].v_obj, NULL, result};
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_job, &job) || pthread_join(thread, NULL)) abort();
  if (!job.error) return 0;
  TVMFFIErrorSetRaised(job.error);
  TVMFFIObjectDecRef(job.error);
  return -1;
}

/* Raises an error of the kind that its first argument names. */
TENON_KERNEL(fail) {
  TVMFFIByteArray text;
  char kind[32];
  if (TenonArgText(args, 0, "kind", &text)) return -1;
  snprintf(kind, sizeof kind, "%.*s", (int)text.size, text.data);
  return TenonErrorRaise(kind, "the kernel failed");
}

/* Sends the process the signal that is its argument, unless that is 0, and polls for a minute. */
TENON_KERNEL(spin) {
  if (args[0].v_int64) raise((int)args[0].v_int64);
  for (int i = 0; i < 60000; ++i) {
    if (TVMFFIEnvCheckSignals()) return TenonErrorRaise("EnvErrorAlreadySet", "%s", "");
    usleep(1000);
  }
  return 0;
}

TENON_KERNEL(nap) { return usleep(2000), 0; }

/* Says that it has begun, in flags[0], and then waits a minute at most for flags[1]. */
static int meet(volatile char *flags) {
  flags[0] = 1;
  for (int i = 0; i < 60000 && !flags[1]; ++i) usleep(1000);
  return flags[1];
}

TENON_KERNEL(meet) {
  *result = TenonAnyInt(meet((char *)(intptr_t)args[0].v_int64));
  return 0;
}

static void meet_on_release(void *flags) { ((char *)flags)[2] = (char)meet(flags); }

/* Each of these two has a release that meets, and leaves the outcome in flags[2]. */
TENON_KERNEL(slow_tensor) {
  int64_t size = 1;
  void *flags = (void *)(intptr_t)args[0].v_int64;
  DLTensor view = {flags, {kDLCUDA, 0}, 1, {kDLUInt, 8, 1}, &size, NULL, 0};
  TVMFFIObjectHandle out;
  if (TenonTensorWrap(&view, 0, flags, meet_on_release, &out)) return -1;
  *result = TenonAnyObject(out);
  return 0;
}

TENON_KERNEL(slow_function) {
  TVMFFIObjectHandle out;
  void *flags = (void *)(intptr_t)args[0].v_int64;
  if (TVMFFIFunctionCreate(flags, __tvm_ffi_nap, meet_on_release, &out)) return -1;
  *result = TenonAnyObject(out);
  return 0;
}

/* Kernels run without the interpreter's lock, so several threads may use this slot at once. */
static TVMFFIAny kept;
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

/* Stores a value, and releases the old one after unlocking, since its deleter may never return. */
static void replace_kept(TVMFFIAny value) {
  pthread_mutex_lock(&kept_lock);
  TVMFFIAny old = kept;
  kept = value;
  pthread_mutex_unlock(&kept_lock);
  TenonAnyRelease(&old);
}

static void *drop_kept(void *unused) {
  replace_kept(TenonAnyNone());
  return unused;
}

TENON_KERNEL(keep) {
  TVMFFIAny value;
  if (TVMFFIAnyViewToOwnedAny(&args[0], &value)) return -1;
  replace_kept(value);
  return 0;
}

TENON_KERNEL(kept) {
  pthread_mutex_lock(&kept_lock);
  int status = TVMFFIAnyViewToOwnedAny(&kept, result);
  pthread_mutex_unlock(&kept_lock);
  return status;
}

TENON_KERNEL(drop_on_a_thread) {
  pthread_t thread;
  return pthread_create(&thread, NULL, drop_kept, NULL) || pthread_join(thread, NULL);
}

/* As a C++ static would, after the interpreter has gone. A function is called first. */
__attribute__((destructor)) static void at_unload(void) {
  TVMFFIAny value = TenonAnyNone(), result = TenonAnyNone();
  (void)!__tvm_ffi_kept(NULL, NULL, 0, &value);
  if (value.type_index == kTVMFFIFunction) (void)!TVMFFIFunctionCall(value.v_obj, NULL, 0, &result);
  TenonAnyRelease(&value);
  drop_kept(NULL);
}

static int axpy_on_gpu(const SimLaunch *run) {
  int32_t count = *(int32_t *)run->args[3];
  const float *x = run->memory(*(void **)run->args[0], count * 4);
  float *y = run->memory(*(void **)run->args[1], count * 4);
  for (int32_t i = 0; i < count; ++i) y[i] += *(float *)run->args[2] * x[i];
  return 0;
}

/* Gives the simulated CUDA a body for the kernel `axpy`. */
TENON_KERNEL(define_axpy) {
  sim_open(getenv("TENON_CUDA_LIBRARY"))->define_kernel("axpy", "ppfi", axpy_on_gpu);
  return 0;
}

/* How often the simulated CUDA has blocked the host. */
TENON_KERNEL(host_waits) {
  *result = TenonAnyInt(sim_open(getenv("TENON_CUDA_LIBRARY"))->counters().syncs);
  return 0;
}

/* How often the simulated CUDA's function of that name has been called. */
TENON_KERNEL(driver_calls) {
  const char *name = TenonAnyGetText(&args[0]).data;
  *result = TenonAnyInt(sim_open(getenv("TENON_CUDA_LIBRARY"))->calls(name));
  return 0;
}

/* Limits the simulated CUDA's memory. */
TENON_KERNEL(set_memory) {
  sim_open(getenv("TENON_CUDA_LIBRARY"))->set("memory", args[0].v_int64);
  return 0;
}

/* Takes a stream as CuTe DSL's functions do. */
TENON_KERNEL(stream_handle) {
  if (args[0].type_index != kTVMFFIOpaquePtr) return TenonErrorRaise("TypeError", "no handle");
  *result = TenonAnyInt(args[0].v_int64);
  return 0;
}

/* The default context symbols, as a loaded library receives them. */
#ifndef CTESTS_BACKEND_BACKEND_H_
#define CTESTS_BACKEND_BACKEND_H_


#include "check.h"

typedef struct {
  void *sync_handle;
  int32_t num_task;
} Loop;
typedef int (*Task)(int task, Loop *loop, void *data);

#define TASK(name)                                                                      \
  static int name(int task __attribute__((unused)), Loop *loop __attribute__((unused)), \
                  void *data __attribute__((unused)))

static void *(*allocate)(int device_type, int device_id, uint64_t bytes, int code, int bits);
static int (*release)(int device_type, int device_id, void *memory);
static int (*launch)(Task body, void *data, int tasks);
static int (*barrier)(int task, Loop *loop);

static inline TVMFFIObjectHandle load_function(const char *path, const char *name) {
  TVMFFIObjectHandle module, function;
  CHECK_OK(TenonModuleLoad(path, &module));
  CHECK_OK(TenonModuleGetFunction(module, name, &function));
  TVMFFIObjectDecRef(module);
  return function;
}

static inline void *read_variable(TVMFFIObjectHandle read, const char *name) {
  TVMFFIAny argument = TenonAnyString(name), result = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(read, &argument, 1, &result));
  return result.v_ptr;
}

static inline void load_defaults(const char *threads) {
  CHECK(!(threads ? setenv("TVM_NUM_THREADS", threads, 1) : unsetenv("TVM_NUM_THREADS")));
  TVMFFIObjectHandle read = load_function(KERNEL("slots"), "read");
  *(void **)&allocate = read_variable(read, "__TVMBackendAllocWorkspace");
  *(void **)&release = read_variable(read, "__TVMBackendFreeWorkspace");
  *(void **)&launch = read_variable(read, "__TVMBackendParallelLaunch");
  *(void **)&barrier = read_variable(read, "__TVMBackendParallelBarrier");
  CHECK(allocate && release && launch && barrier);
  TVMFFIObjectDecRef(read);
}

/* Every task counts itself, then sees at a barrier that all have. */
TASK(meet) {
  __atomic_add_fetch((int *)data, 1, __ATOMIC_RELAXED);
  if (barrier(task, loop)) return -1;
  CHECK(__atomic_load_n((int *)data, __ATOMIC_RELAXED) == loop->num_task);
  return 0;
}

/* Runs a loop with a barrier in it, and gives the number of tasks that it had. */
static inline int tasks_run(int asked) {
  int count = 0;
  CHECK_OK(launch(meet, &count, asked));
  return count;
}

#endif /* CTESTS_BACKEND_BACKEND_H_ */

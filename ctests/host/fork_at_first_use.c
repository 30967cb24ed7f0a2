/* A child can do anything that another thread of its parent was doing for the first time. */
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

PACKED(nothing) { return 0; }

static void make_stream(void) {
  TVMFFIObjectHandle stream, event;
  CHECK_OK(TenonStreamCreate(kDLCPU, 0, &stream));
  CHECK_OK(TenonEventCreate(kDLCPU, 0, &event));
  CHECK_OK(TenonStreamSynchronize(stream));
  TVMFFIObjectDecRef(event), TVMFFIObjectDecRef(stream);
}

static void make_tensor(void) {
  TVMFFIObjectHandle tensor;
  DLTensor prototype = TenonDLTensor(NULL, F32, 1, &(int64_t){8});
  CHECK_OK(TenonTensorEmpty(&prototype, &tensor));
  TVMFFIObjectDecRef(tensor);
}

static void raise_error(void) { CHECK_FAILS(TenonErrorRaise("ValueError", "x"), NULL, "x"); }

static void register_names(void) {
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL);
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("test.forked"), function, 1));
  CHECK(TVMFFITypeGetOrAllocIndex(BYTES("test.Forked"), -1, 1, 0, 1, kTVMFFIObject) > 0);
  TVMFFIObjectDecRef(function);
}

static void walk(void) {
  TVMFFIAny value, result;
  CHECK_OK(CALL(&value, "ffi.json.Parse", TenonAnyString("{\"a\": [1]}")));
  const char *walks[] = {"ffi.DeepCopy", "ffi.ReprPrint", "ffi.RecursiveHash"};
  for (int i = 0; i < COUNT(walks); ++i) {
    CHECK_OK(CALL(&result, walks[i], value));
    TenonAnyRelease(&result);
  }
  TenonAnyRelease(&value);
}

static void system_library(void) {
  TVMFFIAny module;
  CHECK_OK(call_global("ffi.SystemLib", NULL, 0, &module));
  TenonAnyRelease(&module);
}

static void (*use)(void);
static sem_t start;
static int delay_us = -1;

/* Registered before Tenon's handler, and so run after it: the other thread gets as far as it can
 * while the fork is already under way. */
static void stall_the_fork(void) {
  if (delay_us >= 0) sem_post(&start), usleep(delay_us);
}

static void register_early(void) { pthread_atfork(stall_the_fork, NULL, NULL); }
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_early;

static void *other_thread(void *unused) {
  while (sem_wait(&start)) continue;
  use();
  return unused;
}

static void in_child(void (*body)(void)) {
  int status;
  if (!fork()) alarm(120), body(), _exit(0);
  CHECK(wait(&status) > 0 && status == 0);
}

static int chosen_delay_us;

static void fork_during_use(void) {
  pthread_t thread;
  CHECK(!sem_init(&start, 0, 0) && !pthread_create(&thread, NULL, other_thread, NULL));
  delay_us = chosen_delay_us;
  in_child(use);
  CHECK(!pthread_join(thread, NULL));
}

int main(void) {
  if (getenv("UNDER_VALGRIND")) SKIP("a child has lost the memory of its parent's other threads");
  void (*uses[])(void) = {make_stream, make_tensor, raise_error, register_names, walk, system_library};
  for (int i = 0; i < COUNT(uses); ++i)
    for (chosen_delay_us = 20; chosen_delay_us <= 20000; chosen_delay_us *= 10) {
      use = uses[i];
      in_child(fork_during_use);
    }
  return 0;
}

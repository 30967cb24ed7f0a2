/* The library still works at a thread's exit, after `main` returns, and in a forked child. */
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

static int released;
static pthread_key_t key;
static TVMFFIObjectHandle for_atexit, for_destructor;

PACKED(nothing) { return 0; }

/* Deep enough that its release needs whatever the library keeps for each thread. */
static TVMFFIObjectHandle make_chain(void) {
  TVMFFIAny chain = TenonAnyObject(make_witness(&released));
  for (int i = 0; i < 500; ++i) {
    TVMFFIObjectHandle outer;
    CHECK_OK(TenonArrayCreate(&chain, 1, &outer));
    TenonAnyRelease(&chain);
    chain = TenonAnyObject(outer);
  }
  return chain.v_obj;
}

static void use_everything_and_release(void *chain) {
  int before = released;
  TVMFFIAny result;
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL);
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("test.late"), function, 1));
  TVMFFIObjectDecRef(function);
  CHECK_OK(CALL(&result, "test.late", TenonAnyNone()));
  CHECK(TVMFFITypeGetOrAllocIndex(BYTES("test.Late"), -1, 1, 0, 1, kTVMFFIObject) >= 128);
  CHECK_FAILS(CALL(&result, "ffi.ArraySize", TenonAnyInt(1)), "TypeError", "");
  CHECK(TVMFFIBacktrace("late.c", 1, "late", 0) != NULL);
  CHECK(TVMFFIEnvGetStream(kDLCUDA, 3) == NULL);
  TVMFFIObjectDecRef(chain);
  CHECK(released == before + 1);
}

static void *leave_work_for_exit(void *unused) {
  use_everything_and_release(make_chain());
  CHECK(!pthread_setspecific(key, make_chain()));
  return unused;
}

static void *leave_an_error_raised(void *unused) {
  TVMFFIObjectHandle error, chain = make_chain();
  CHECK_OK(TVMFFIErrorCreateWithCauseAndExtraContext(BYTES("E"), BYTES(""), BYTES(""), NULL, chain,
                                                     &error));
  TVMFFIErrorSetRaised(error);
  TVMFFIObjectDecRef(error);
  TVMFFIObjectDecRef(chain);
  return unused;
}

static int stop;

static void *keep_registries_busy(void *unused) {
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL);
  for (int i = 0; !__atomic_load_n(&stop, __ATOMIC_RELAXED); ++i) {
    char name[32];
    snprintf(name, sizeof name, "test.Busy%d", i % 2000);
    CHECK_OK(TVMFFIFunctionSetGlobal(BYTES(name), function, 1));
    CHECK(TVMFFITypeGetOrAllocIndex(BYTES(name), -1, 1, 0, 1, kTVMFFIObject) >= 128);
    TVMFFIErrorSetRaisedFromCStr("ValueError", name);
  }
  TVMFFIObjectDecRef(function);
  return unused;
}

static void fork_and_use(void) {
  TVMFFIObjectHandle chain = make_chain();
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    use_everything_and_release(chain);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  TVMFFIObjectDecRef(chain);
}

static void at_exit(void) { use_everything_and_release(for_atexit); }

__attribute__((destructor)) static void at_unload(void) {
  if (for_destructor) use_everything_and_release(for_destructor);
}

int main(void) {
  CHECK(!pthread_key_create(&key, use_everything_and_release));
  run_threads(1, leave_work_for_exit);
  CHECK(released == 2);
  run_threads(1, leave_an_error_raised);
  CHECK(released == 3);

  fork_and_use();
  /* What the other thread held is lost to the child, which valgrind would call a leak. */
  pthread_t busy;
  CHECK(!pthread_create(&busy, NULL, keep_registries_busy, NULL));
  for (int64_t i = scaled(50, 0); i > 0; --i) fork_and_use();
  __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
  CHECK(!pthread_join(busy, NULL));

  for_atexit = make_chain();
  for_destructor = make_chain();
  CHECK(!atexit(at_exit));
  return 0;
}

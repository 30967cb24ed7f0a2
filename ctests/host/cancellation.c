/* A thread's pending cancellation waits for a cancellation point of the host's own. */
#include "fixtures.h"

static int steps_done;

static void *cancelled(void *unused) {
  TVMFFIObjectHandle handle;
  TVMFFIAny result;
  CHECK(!pthread_cancel(pthread_self()));
  CHECK_FAILS(TenonErrorRaise("ValueError", "the first error reads files"), "ValueError", "first");
  CHECK(bytes_contain(*TVMFFIBacktrace(NULL, 0, NULL, 0), "in cancelled"));
  CHECK_FAILS(TenonModuleLoad("./missing.so", &handle), "RuntimeError", "missing.so");
  CHECK_OK(TenonModuleLoad(LIBRARY_PATH, &handle));
  TVMFFIObjectDecRef(handle);
  CHECK_OK(CALL(&result, "ffi.json.Parse", TenonAnyString("[[1]]")));
  TenonAnyRelease(&result);
  /* The last reference closes the log. */
  CHECK_OK(TenonObserveBegin((const char *[]){"log=/dev/null"}, 1, &handle));
  TVMFFIObjectDecRef(handle);
  steps_done = 1;
  pthread_testcancel();
  return unused;
}

int main(void) {
  pthread_t thread;
  void *outcome;
  CHECK(!pthread_create(&thread, NULL, cancelled, NULL) && !pthread_join(thread, &outcome));
  CHECK(outcome == PTHREAD_CANCELED && steps_done);
  return 0;
}

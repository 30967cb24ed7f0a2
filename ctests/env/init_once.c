/* A handle is initialised once, by one thread, and its initialiser may initialise others. */
#include <unistd.h>

#include "fixtures.h"

static void *outer, *inner, *by_other_thread;
static int runs, closed;

static int slow(void **result) {
  __atomic_add_fetch(&runs, 1, __ATOMIC_RELAXED);
  usleep(20000);
  *result = &runs;
  return 0;
}

static int failing(void **result) { return (void)result, TenonErrorRaise("OSError", "not yet"); }
static int giving_null(void **result) { return *result = NULL, 0; }

static int needing_itself(void **result) {
  (void)result;
  return TVMFFIHandleInitOnce(&outer, slow);
}

static void *initialise_another(void *unused) {
  CHECK_OK(TVMFFIHandleInitOnce(&by_other_thread, slow));
  return unused;
}

static int nesting(void **result) {
  run_threads(1, initialise_another);
  *result = &closed;
  return TVMFFIHandleInitOnce(&inner, slow);
}

static int close_handle(void *handle) {
  closed += handle == &closed;
  return TVMFFIHandleDeinitOnce(&outer, close_handle);
}

static void *race(void *unused) {
  static void *handle;
  CHECK_OK(TVMFFIHandleInitOnce(&handle, slow));
  CHECK(__atomic_load_n(&handle, __ATOMIC_ACQUIRE) == &runs);
  return unused;
}

int main(void) {
  run_threads(4, race);
  CHECK(runs == 1);

  CHECK_FAILS(TVMFFIHandleInitOnce(&outer, failing), "OSError", "not yet");
  CHECK_FAILS(TVMFFIHandleInitOnce(&outer, giving_null), "RuntimeError", "");
  CHECK_FAILS(TVMFFIHandleInitOnce(&outer, needing_itself), "RuntimeError", "");
  CHECK(outer == NULL);
  CHECK_OK(TVMFFIHandleInitOnce(&outer, nesting));
  CHECK_OK(TVMFFIHandleInitOnce(&outer, failing));
  CHECK(outer == &closed && inner == &runs && runs == 3);

  CHECK_OK(TVMFFIHandleDeinitOnce(&outer, close_handle));
  CHECK_OK(TVMFFIHandleDeinitOnce(&outer, close_handle));
  CHECK(outer == NULL && closed == 1);
  return 0;
}

/* A thread's pending cancellation waits for a cancellation point of the host's own. */
#include <ftw.h>
#include <unistd.h>

#include "fixtures.h"

static int steps_done;
static char folder[] = "/tmp/tenon-cancellation-XXXXXX";

/* Large enough to be read on several threads, which are then joined. */
static void save_and_load_weights(void) {
  int64_t count = scaled(1 << 23, 16);
  DLTensor prototype = TenonDLTensor(NULL, F32, 1, &count);
  TVMFFIObjectHandle tensor, loaded;
  TVMFFIAny weights;
  CHECK_OK(TenonTensorEmpty(&prototype, &tensor));
  memset(TVMFFITensorGetDLTensorPtr(tensor)->data, 0, count * sizeof(float));
  CHECK_OK(CALL(&weights, "ffi.Map", TenonAnyString("w"), TenonAnyObject(tensor)));
  CHECK_OK(TenonWeightsSave("w.safetensors", weights.v_obj, NULL));
  CHECK_OK(TenonWeightsLoad("w.safetensors", kDLCPU, 0, &loaded));
  TVMFFIObjectDecRef(loaded);
  TVMFFIObjectDecRef(tensor);
  TenonAnyRelease(&weights);
}

static void trace_and_dump_a_call(void) {
  TVMFFIObjectHandle region;
  TVMFFIAny result;
  const char *settings[] = {"trace=trace.json", "dump=dump", "filter=ffi.json.*"};
  CHECK_OK(TenonObserveBegin(settings, COUNT(settings), &region));
  CHECK_OK(CALL(&result, "ffi.json.Parse", TenonAnyString("1")));
  TVMFFIObjectDecRef(region);
  CHECK(!access("trace.json", F_OK) && !access("dump", F_OK));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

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
  save_and_load_weights();
  trace_and_dump_a_call();
  steps_done = 1;
  pthread_testcancel();
  return unused;
}

int main(void) {
  pthread_t thread;
  void *outcome;
  CHECK(mkdtemp(folder) && !chdir(folder));
  CHECK(!pthread_create(&thread, NULL, cancelled, NULL) && !pthread_join(thread, &outcome));
  CHECK(outcome == PTHREAD_CANCELED && steps_done);
  return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

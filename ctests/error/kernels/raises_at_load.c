/* Its initialiser waits for a thread that raises an error. */
#include <pthread.h>
#include <tenon/tenon.h>

TVM_FFI_DLL_EXPORT int errors_taken;

static void *raise_and_take(void *unused) {
  TVMFFIErrorSetRaisedFromCStr("ValueError", "while loading");
  TVMFFIObjectHandle error = TenonErrorTake();
  errors_taken += error != NULL;
  TVMFFIObjectDecRef(error);
  return unused;
}

__attribute__((constructor)) static void at_load(void) {
  pthread_t thread;
  if (!pthread_create(&thread, NULL, raise_and_take, NULL)) pthread_join(thread, NULL);
}

/* Its initialiser registers a global while a new thread registers the same one. */
#include <pthread.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <unistd.h>

TVM_FFI_DLL_EXPORT pthread_t rival;

static int nothing(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  return (void)self, (void)args, (void)count, (void)result, 0;
}

static void *register_global(void *unused) {
  TVMFFIObjectHandle function;
  TVMFFIByteArray name = {"test.contested", 14};
  if (TVMFFIFunctionCreate(NULL, nothing, NULL, &function)) abort();
  if (TVMFFIFunctionSetGlobal(&name, function, 1)) abort();
  TVMFFIObjectDecRef(function);
  return unused;
}

__attribute__((constructor)) static void at_load(void) {
  if (pthread_create(&rival, NULL, register_global, NULL)) abort();
  /* Lets the rival get as far as it can. The outcome must be the same if it does not. */
  usleep(100000);
  register_global(NULL);
}

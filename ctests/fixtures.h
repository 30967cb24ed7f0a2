/* Small things that many tests make. Each handle or value that one gives is a new reference. */
#ifndef CTESTS_FIXTURES_H_
#define CTESTS_FIXTURES_H_

#include <pthread.h>

#include "check.h"

/* The signature of a packed function, for one that may ignore any of its parameters. */
#define PACKED(name)                                                                             \
  static int name(void *self __attribute__((unused)),                                            \
                  const TVMFFIAny *args __attribute__((unused)),                                 \
                  int32_t num_args __attribute__((unused)),                                      \
                  TVMFFIAny *result __attribute__((unused)))

/* In C: the address of a byte array that holds this text. */
#define BYTES(text) (&(TVMFFIByteArray){text, strlen(text)})

#define F32 TenonDataType(kDLFloat, 32)

static inline TVMFFIObjectHandle make_function(TVMFFISafeCallType call, void *self,
                                               void (*deleter)(void *)) {
  TVMFFIObjectHandle function = NULL;
  CHECK_OK(TVMFFIFunctionCreate(self, call, deleter, &function));
  return function;
}

static inline TVMFFIAny make_string(const char *text) {
  TVMFFIByteArray bytes = TenonByteArray(text);
  TVMFFIAny string = TenonAnyNone();
  CHECK_OK(TVMFFIStringFromByteArray(&bytes, &string));
  return string;
}

/* A deleter that counts its calls in the int that it is given. */
static inline void count_release(void *counter) {
  __atomic_add_fetch((int *)counter, 1, __ATOMIC_RELAXED);
}

/* An object that adds 1 to `*released` when its last reference goes. */
static inline TVMFFIObjectHandle make_witness(int *released) {
  TVMFFIObjectHandle object = NULL;
  CHECK_OK(TVMFFIObjectCreateOpaque(released, kTVMFFIOpaquePyObject, count_release, &object));
  return object;
}

/* Runs `body` on `count` threads at once, giving each its number, and waits for them. */
static inline void run_threads(int count, void *(*body)(void *)) {
  pthread_t threads[16];
  CHECK(count <= COUNT(threads));
  for (intptr_t i = 0; i < count; ++i) CHECK(!pthread_create(&threads[i], NULL, body, (void *)i));
  for (int i = 0; i < count; ++i) CHECK(!pthread_join(threads[i], NULL));
}

#endif /* CTESTS_FIXTURES_H_ */

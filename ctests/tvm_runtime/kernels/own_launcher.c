/* A library that has filled a context variable itself. */
#include <tenon/tenon.h>

static char own;
void *__TVMBackendParallelLaunch = &own;

TENON_KERNEL(is_own) {
  *result = TenonAnyBool(__TVMBackendParallelLaunch == &own);
  return 0;
}

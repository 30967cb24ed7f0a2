/* Counts each thread's heap allocations: a program's own definitions replace libc's in every
 * library. Include it once in a program, in C or C++. */
#ifndef BENCH_COUNT_ALLOCATIONS_H_
#define BENCH_COUNT_ALLOCATIONS_H_

#include <errno.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

static __thread long heap_allocations;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size) {
  heap_allocations++;
  return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
  heap_allocations++;
  return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size) {
  heap_allocations++;
  return __libc_realloc(old, size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
  heap_allocations++;
  *out = __libc_memalign(alignment, size);
  return *out ? 0 : ENOMEM;
}

#ifdef __cplusplus
}
#endif

#endif

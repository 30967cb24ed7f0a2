/* A thread reuses the blocks of small objects, unless a memory checker must see each one freed. */
#include "fixtures.h"

void *__libc_malloc(size_t size);

static __thread int allocations, is_checked;

void *malloc(size_t size) { return ++allocations, __libc_malloc(size); }

/* Valgrind and AddressSanitizer give exactly the size that was asked for, which Tenon notices. */
size_t malloc_usable_size(void *block) { return block && is_checked ? 1 : 24; }

PACKED(nothing) { return 0; }

static void *make_and_release(void *number) {
  is_checked = number != NULL;
  allocations = 0;
  for (int i = 0; i < 1000; ++i) TVMFFIObjectDecRef(make_function(nothing, NULL, NULL));
  CHECK(is_checked ? allocations >= 1000 : allocations < 10);
  return NULL;
}

int main(void) {
  if (getenv("UNDER_VALGRIND")) SKIP("this program replaces malloc, and so does valgrind");
  run_threads(2, make_and_release);
  return 0;
}

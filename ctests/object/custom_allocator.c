/* The allocator for objects that callers make: there is always one, and NULL restores it. */
#include "check.h"

int main(void) {
  TVMFFICustomAllocator *standard = TVMFFIGetCustomAllocator();
  CHECK(standard != NULL);
  for (size_t alignment = 1; alignment <= 4096; alignment *= 2) {
    char *block = standard->allocate(100, alignment, kTVMFFIObject, standard->context);
    CHECK(block && (uintptr_t)block % alignment == 0);
    memset(block, 0xff, 100);
    ((TVMFFIObjectAllocHeader *)block)[-1].delete_space(block);
  }
  CHECK(standard->allocate(SIZE_MAX - 4, 8, kTVMFFIObject, standard->context) == NULL);
  CHECK_FAILS(-1, "MemoryError", "");

  static TVMFFICustomAllocator own;
  own = *standard;
  CHECK_OK(TVMFFISetCustomAllocator(&own));
  CHECK(TVMFFIGetCustomAllocator() == &own);
  CHECK_OK(TVMFFISetCustomAllocator(NULL));
  CHECK(TVMFFIGetCustomAllocator() == standard);
  return 0;
}

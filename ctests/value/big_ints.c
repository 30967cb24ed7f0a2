/* Big integers are whole words of two's complement, with no word to spare. */
#include "fixtures.h"

static void check_keeps(const int64_t *words, size_t given, size_t kept) {
  TVMFFIAny value;
  CHECK_OK(TVMFFIBigIntFromByteArray(&(TVMFFIByteArray){(const char *)words, given * 8}, &value));
  CHECK(value.type_index == (kept == 1 ? kTVMFFIInt : kTVMFFIBigInt));
  TVMFFIByteArray content = TVMFFIBigIntGetContentByteArray(&value);
  CHECK(content.size == kept * 8 && !memcmp(content.data, words, content.size));
  TenonAnyRelease(&value);
}

static TVMFFIObjectHandle hook(const char *name) {
  TVMFFIByteArray key = TenonByteArray(name);
  return TVMFFIGetTypeAttrColumn(&key)->data[kTVMFFIBigInt].v_obj;
}

int main(void) {
  check_keeps((int64_t[]){5, 0, 0}, 3, 1);
  check_keeps((int64_t[]){-5, -1}, 2, 1);
  check_keeps((int64_t[]){INT64_MIN, 0}, 2, 2);
  check_keeps((int64_t[]){INT64_MAX, -1, -1}, 3, 2);
  check_keeps((int64_t[]){0, 0, 1, 0}, 4, 3);

  TVMFFIAny value;
  CHECK_FAILS(TVMFFIBigIntFromByteArray(BYTES("nine byte"), &value), "ValueError",
              "whole 64-bit words");

  /* Equal numbers are one key, and the input need not be aligned. */
  TVMFFIAny keys[2], values[] = {TenonAnyInt(1), TenonAnyInt(2)};
  CHECK_OK(TVMFFIBigIntFromByteArray(BYTES("0123456789abcdef"), &keys[0]));
  CHECK_OK(TVMFFIBigIntFromByteArray(&(TVMFFIByteArray){&" 0123456789abcdef"[1], 16}, &keys[1]));
  TVMFFIObjectHandle map;
  CHECK_OK(TenonMapCreate(keys, values, 2, &map));
  CHECK_OK(TenonMapGet(map, &keys[0], &value));
  CHECK(value.v_int64 == 2);
  TVMFFIObjectDecRef(map);

  /* The key hooks refuse what is no integer. */
  TVMFFIAny mixed[] = {keys[0], TenonAnyFloat(1)};
  CHECK_FAILS(TVMFFIFunctionCall(hook("__any_equal__"), mixed, 2, &value), "TypeError", "BigInt");
  CHECK_FAILS(TVMFFIFunctionCall(hook("__any_hash__"), mixed + 1, 1, &value), "TypeError", "BigInt");
  TenonAnyRelease(&keys[0]);
  TenonAnyRelease(&keys[1]);
  return 0;
}

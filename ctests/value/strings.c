/* Strings and bytes of every small size, and borrowed values made into owned ones. */
#include "fixtures.h"

static void check_every_size(int (*make)(const TVMFFIByteArray *, TVMFFIAny *), int small,
                             int large) {
  const char source[] = "a\0b\xff\xc3\xa9ghijklmnopqrstuvwxyz";
  for (size_t size = 0; size < sizeof source; ++size) {
    TVMFFIAny value;
    memset(&value, 0x55, sizeof value);
    CHECK_OK(make(&(TVMFFIByteArray){source, size}, &value));
    CHECK(value.type_index == (size <= 7 ? small : large));
    TVMFFIByteArray text = TenonAnyGetText(&value);
    CHECK(text.size == size && text.data != source && !memcmp(text.data, source, size));
    CHECK(text.data[size] == 0);
    /* Keys are compared by all 16 bytes. */
    for (size_t i = size; i < 8; ++i) CHECK(value.v_bytes[i] == 0);
    CHECK(size <= 7 || value.zero_padding == 0);
    TenonAnyRelease(&value);
    CHECK(value.type_index == kTVMFFINone && value.zero_padding == 0 && value.v_int64 == 0);
  }
  TVMFFIAny empty;
  CHECK_OK(make(&(TVMFFIByteArray){NULL, 0}, &empty));
  CHECK_TEXT(&empty, "");
  CHECK_FAILS(make(&(TVMFFIByteArray){source, (size_t)1 << 60}, &empty), "MemoryError", "");
  CHECK_FAILS(make(&(TVMFFIByteArray){source, SIZE_MAX}, &empty), NULL, "");
}

static TVMFFIAny owned(TVMFFIAny view) {
  TVMFFIAny value;
  CHECK_OK(TVMFFIAnyViewToOwnedAny(&view, &value));
  return value;
}

static void borrowed_text_is_copied(void) {
  char buffer[] = "longer than seven";
  TVMFFIAny string = owned(TenonAnyString(buffer)), bytes = owned(TenonAnyBytes(BYTES(buffer)));
  buffer[0] = 'X';
  CHECK(string.type_index == kTVMFFIStr && bytes.type_index == kTVMFFIBytes);
  CHECK_TEXT(&string, "longer than seven");
  CHECK_TEXT(&bytes, "longer than seven");
  TenonAnyRelease(&string);
  TenonAnyRelease(&bytes);
}

static void plain_values_keep_their_bytes(void) {
  DLTensor tensor = TenonDLTensor(NULL, F32, 0, NULL);
  TVMFFIAny values[] = {TenonAnyNone(),          TenonAnyInt(INT64_MIN),
                        TenonAnyBool(7),         TenonAnyFloat(-0.0),
                        TenonAnyPointer(&tensor), TenonAnyDataType(F32),
                        TenonAnyDLTensor(&tensor), TenonAnyDevice((DLDevice){kDLCUDA, 3})};
  for (int i = 0; i < COUNT(values); ++i) {
    TVMFFIAny copy = owned(values[i]);
    CHECK(!memcmp(&copy, &values[i], sizeof copy));
  }
  CHECK(values[2].v_int64 == 1 && values[5].v_uint64 >> 32 == 0);
}

static void object_gains_a_reference_unless_it_is_moved(void) {
  int released = 0;
  TVMFFIObjectHandle object = make_witness(&released), source = object;
  TVMFFIAny copy = owned(TenonAnyObject(object));
  CHECK(strong_count(object) == 2);
  TVMFFIAny moved = owned((TVMFFIAny){.type_index = kTVMFFIObjectRValueRef, .v_ptr = &source});
  CHECK(source == NULL && strong_count(object) == 2);
  CHECK(moved.type_index == kTVMFFIOpaquePyObject && moved.v_obj == object);
  TenonAnyRelease(&copy);
  TenonAnyRelease(&moved);
  CHECK(released == 1);
}

int main(void) {
  check_every_size(TVMFFIStringFromByteArray, kTVMFFISmallStr, kTVMFFIStr);
  check_every_size(TVMFFIBytesFromByteArray, kTVMFFISmallBytes, kTVMFFIBytes);
  borrowed_text_is_copied();
  plain_values_keep_their_bytes();
  object_gains_a_reference_unless_it_is_moved();
  return 0;
}

/* Element types to and from text. */
#include "fixtures.h"

static void check_parses(TVMFFIByteArray *text, int code, int bits, int lanes, const char *shown) {
  DLDataType dtype;
  TVMFFIAny printed;
  CHECK_OK(TVMFFIDataTypeFromString(text, &dtype));
  CHECK(dtype.code == code && dtype.bits == bits && dtype.lanes == (uint16_t)lanes);
  CHECK_OK(TVMFFIDataTypeToString(&dtype, &printed));
  CHECK_TEXT(&printed, shown);
  TenonAnyRelease(&printed);
}

static void check_round_trip(const char *text, int code, int bits, int lanes) {
  check_parses(BYTES(text), code, bits, lanes, text);
}

int main(void) {
  check_round_trip("float32", kDLFloat, 32, 1);
  check_round_trip("int4", kDLInt, 4, 1);
  check_round_trip("uint8x16", kDLUInt, 8, 16);
  check_round_trip("bfloat16", kDLBfloat, 16, 1);
  check_round_trip("bool", kDLBool, 8, 1);
  check_round_trip("handle", kDLOpaqueHandle, 64, 1);
  check_round_trip("float8_e4m3fn", kDLFloat8_e4m3fn, 8, 1);
  check_round_trip("float4_e2m1fnx2", kDLFloat4_e2m1fn, 4, 2);
  check_round_trip("int32xvscalex4", kDLInt, 32, -4);
  check_parses(BYTES("bf16"), kDLBfloat, 16, 1, "bfloat16");
  check_parses(&(TVMFFIByteArray){"float32x4", 7}, kDLFloat, 32, 1, "float32");

  const char *refused[] = {"floaty",      "float32x",      "float32 ",
                           "int256",      "float288",      "float32x65536",
                           "int8x65537",  "int4294967328", "float32x99999999999999999999999"};
  for (int i = 0; i < COUNT(refused); ++i) {
    DLDataType dtype = F32;
    CHECK_FAILS(TVMFFIDataTypeFromString(BYTES(refused[i]), &dtype), "ValueError", refused[i]);
    CHECK(dtype.code == kDLFloat && dtype.bits == 32 && dtype.lanes == 1);
  }
  return 0;
}

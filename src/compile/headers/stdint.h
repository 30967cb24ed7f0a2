// <stdint.h> and <cstdint>. The types are those that CUDA's own <cuda/std/cstdint> declares.
#pragma once
#define TENON_INTEGER_(bits, type)      \
  typedef signed type int##bits##_t;    \
  typedef unsigned type uint##bits##_t; \
  namespace std {                       \
  using ::int##bits##_t;                \
  using ::uint##bits##_t;               \
  }
TENON_INTEGER_(8, char)
TENON_INTEGER_(16, short)
TENON_INTEGER_(32, int)
TENON_INTEGER_(64, long long)
#undef TENON_INTEGER_
typedef int64_t intptr_t, intmax_t;
typedef uint64_t uintptr_t, uintmax_t;
namespace std {
using ::intmax_t;
using ::intptr_t;
using ::uintmax_t;
using ::uintptr_t;
}
#if __has_include(<cuda/std/cstdint>)
#include <cuda/std/cstdint>
#else
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807LL
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL
#define SIZE_MAX UINT64_MAX
#define INT32_C(number) number
#define UINT32_C(number) number##U
#define INT64_C(number) number##LL
#define UINT64_C(number) number##ULL
#endif

// Element types: 16-bit floats, the dtype of a C++ type, and comparing dtypes. Part of tenon.hpp.
#ifndef TENON_DTYPE_HPP_
#define TENON_DTYPE_HPP_

#include <type_traits>

#include "tenon.h"

#if defined(__CUDACC__) || defined(__HIPCC__)
#define TENON_HOST_DEVICE_ __host__ __device__
#else
#define TENON_HOST_DEVICE_
#endif

// CUDA's and HIP's own 16-bit floats, for code that includes their headers.
struct __half;
struct __nv_bfloat16;
struct __hip_bfloat16;

// Compares dtypes. These four operators are templates, so that TVM FFI's own are preferred where its
// headers are included too.
template <class = void> constexpr bool operator==(const DLDataType &a, const DLDataType &b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}
// Compares dtypes.
template <class = void> constexpr bool operator!=(const DLDataType &a, const DLDataType &b) {
  return a.code != b.code || a.bits != b.bits || a.lanes != b.lanes;
}
// Compares devices.
template <class = void> constexpr bool operator==(const DLDevice &a, const DLDevice &b) {
  return a.device_type == b.device_type && a.device_id == b.device_id;
}
// Compares devices.
template <class = void> constexpr bool operator!=(const DLDevice &a, const DLDevice &b) {
  return a.device_type != b.device_type || a.device_id != b.device_id;
}

namespace tenon {
namespace detail {

template <class To, class From> TENON_HOST_DEVICE_ To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// IEEE 754's binary16. Both formats round to nearest, with ties to even.
struct Binary16 {
  // A float's exponent bias less this format's, in a float's exponent bits.
  static constexpr uint32_t kBiasDifference = (127 - 15) << 23;

  TENON_HOST_DEVICE_ static uint32_t narrow(float value) {
    uint32_t bits = bit_cast<uint32_t>(value);
    uint32_t sign = (bits >> 16) & 0x8000;
    uint32_t magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000) return sign | 0x7e00;   // NaN
    if (magnitude >= 0x477ff000) return sign | 0x7c00;  // 65520 and above: infinity
    if (magnitude < 0x38800000) {
      // A subnormal. Adding 0.5 rounds it to a multiple of 2^-24, which the low bits then count.
      float shifted = bit_cast<float>(magnitude) + 0.5f;
      return sign | (bit_cast<uint32_t>(shifted) - bit_cast<uint32_t>(0.5f));
    }
    uint32_t is_odd = (magnitude >> 13) & 1;
    uint32_t rounded = magnitude + 0xfff + is_odd;
    return sign | ((rounded - kBiasDifference) >> 13);
  }
  TENON_HOST_DEVICE_ static float widen(uint32_t bits) {
    uint32_t sign = (bits & 0x8000) << 16;
    uint32_t magnitude = bits & 0x7fff;
    uint32_t shifted = magnitude << 13;
    if (magnitude >= 0x7c00) return bit_cast<float>(sign | 0x7f800000 | shifted);  // Infinity, NaN
    if (magnitude >= 0x0400) return bit_cast<float>(sign | (shifted + kBiasDifference));
    float subnormal = static_cast<float>(magnitude) / (1 << 24);
    return bit_cast<float>(sign | bit_cast<uint32_t>(subnormal));
  }
};

// bfloat16, which is the upper half of a float.
struct Brain16 {
  TENON_HOST_DEVICE_ static uint32_t narrow(float value) {
    uint32_t bits = bit_cast<uint32_t>(value);
    if ((bits & 0x7fffffff) > 0x7f800000) return (bits >> 16) | 0x40;  // NaN
    uint32_t is_odd = (bits >> 16) & 1;
    return (bits + 0x7fff + is_odd) >> 16;
  }
  TENON_HOST_DEVICE_ static float widen(uint32_t bits) { return bit_cast<float>(bits << 16); }
};

// A 16-bit float that converts to and from `float`, in which arithmetic is done.
template <class Format> struct Float16 {
  uint16_t bits;

  Float16() = default;
  TENON_HOST_DEVICE_ Float16(float value) : bits(static_cast<uint16_t>(Format::narrow(value))) {}
  TENON_HOST_DEVICE_ operator float() const { return Format::widen(bits); }
  TENON_HOST_DEVICE_ Float16 &operator+=(float other) { return *this = *this + other; }
  TENON_HOST_DEVICE_ Float16 &operator-=(float other) { return *this = *this - other; }
  TENON_HOST_DEVICE_ Float16 &operator*=(float other) { return *this = *this * other; }
  TENON_HOST_DEVICE_ Float16 &operator/=(float other) { return *this = *this / other; }
};

template <class T> constexpr bool is_float16 = false;
template <class Format> constexpr bool is_float16<Float16<Format>> = true;

template <int Code, int Bits> struct DataTypeIs {
  static constexpr DLDataType value = {Code, Bits, 1};
};

template <class T> constexpr int arithmetic_code() {
  if (std::is_same_v<T, bool>) return 6;  // kDLBool, which an old dlpack.h lacks
  if (std::is_floating_point_v<T>) return kDLFloat;
  return std::is_signed_v<T> ? kDLInt : kDLUInt;
}

}  // namespace detail

// An IEEE 754 half-precision number. It converts to and from `float`, on a GPU too, and its member
// `bits` is the encoding.
using float16 = detail::Float16<detail::Binary16>;
// A bfloat16 number, with the same conversions and members as `float16`.
using bfloat16 = detail::Float16<detail::Brain16>;

// The member `value` is the dtype of elements of type `T`. It is defined for `bool`, the built-in
// numbers, and the 16-bit floats of Tenon, CUDA and HIP. Specialise it for a type of your own.
template <class T, class = void> struct DataTypeOf {};
// The dtypes of `bool`, and of the built-in integers and floats.
template <class T>
struct DataTypeOf<T, std::enable_if_t<std::is_arithmetic_v<T>>>
    : detail::DataTypeIs<detail::arithmetic_code<T>(), 8 * sizeof(T)> {};
// float16.
template <> struct DataTypeOf<float16> : detail::DataTypeIs<kDLFloat, 16> {};
// bfloat16.
template <> struct DataTypeOf<bfloat16> : detail::DataTypeIs<kDLBfloat, 16> {};
// CUDA's and HIP's float16.
template <> struct DataTypeOf<__half> : DataTypeOf<float16> {};
// CUDA's bfloat16.
template <> struct DataTypeOf<__nv_bfloat16> : DataTypeOf<bfloat16> {};
// HIP's bfloat16.
template <> struct DataTypeOf<__hip_bfloat16> : DataTypeOf<bfloat16> {};
#if defined(__FLT16_MAX__) && !defined(__CUDACC__) && (defined(__SSE2__) || __GNUC__ >= 13)
// The compiler's own float16.
__extension__ template <> struct DataTypeOf<_Float16> : DataTypeOf<float16> {};
#endif

namespace detail {
template <class T, class = void> constexpr bool has_dtype = false;
template <class T>
constexpr bool has_dtype<T, std::void_t<decltype(DataTypeOf<std::remove_cv_t<T>>::value)>> = true;
}  // namespace detail

// The dtype of elements of type `T`: `dtype_of<float>()` is float32.
template <class T> constexpr DLDataType dtype_of() {
  static_assert(detail::has_dtype<T>, "specialise tenon::DataTypeOf for this element type");
  return DataTypeOf<std::remove_cv_t<T>>::value;
}

}  // namespace tenon

#endif  // TENON_DTYPE_HPP_

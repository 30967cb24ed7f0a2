// 16-bit floats, dtypes, and tensors over any memory.
#include <cmath>
#include <tenon/tenon.hpp>

#include "check.h"
#include "throws.h"

using tenon::bfloat16;
using tenon::dtype_of;
using tenon::float16;
using tenon::Tensor;

template <class T> static T with_bits(int bits) {
  T value;
  value.bits = static_cast<uint16_t>(bits);
  return value;
}

// `precision` counts the significand's stored bits.
template <class T> static void rounds_to_nearest_even(int precision, int bias) {
  int infinity = 0x7fff >> precision << precision;
  for (int bits = 0; bits < infinity; ++bits) {
    auto exact = [&](int it) {
      int exponent = it >> precision, significand = it % (1 << precision);
      if (exponent == 0) return std::ldexp(significand, 1 - bias - precision);
      return std::ldexp(significand + (1 << precision), exponent - bias - precision);
    };
    CHECK(float(with_bits<T>(bits)) == exact(bits) && T(-float(exact(bits))).bits == (bits | 0x8000));
    float tie = static_cast<float>((exact(bits) + exact(bits + 1)) / 2);
    CHECK(T(tie).bits == bits + bits % 2);
    CHECK(T(std::nextafter(tie, 0.0f)).bits == bits);
    CHECK(T(std::nextafter(tie, INFINITY)).bits == bits + 1);
  }
  CHECK(std::isinf(float(T(INFINITY))) && std::isnan(float(T(NAN))));
}

static void dtypes_compare_and_dispatch() {
  CHECK(dtype_of<const bfloat16>() == TenonDataType(kDLBfloat, 16));
  CHECK(dtype_of<__half>() == dtype_of<float16>() && dtype_of<float16>() != dtype_of<uint16_t>());
  auto twice = [](tenon::TensorView x) {
    tenon::dispatch<float, float16>(x.dtype(), [&](auto zero) { *x.data<decltype(zero)>() *= 2; });
  };
  float16 half = 1.5f;
  int8_t byte = 0;
  twice(Tensor::wrap(&half, {1}));
  CHECK(half == 3.0f);
  CHECK_THROWS(twice(Tensor::wrap(&byte, {1})), "TypeError", "there is no code for int8");
}

static void any_memory_can_be_wrapped() {
  auto owner = std::make_shared<std::vector<float>>(6, 1.0f);
  std::weak_ptr<void> alive = owner;
  void *data = owner->data();
  {
    DLDevice cpu = {kDLCPU, 0};
    Tensor x = Tensor::wrap(data, {3, 2}, dtype_of<float>(), {1, 3}, cpu, std::move(owner));
    CHECK(!alive.expired() && x.strided_data<float>() == data && x.device() == cpu);
    CHECK(x.ndim() == 2 && x.shape(-1) == 2 && x.stride(1) == 3);
    CHECK_THROWS(x.data<float>(), "ValueError", "must be contiguous");
    CHECK_THROWS(x.shape(2), "IndexError", "has no axis 2");
    CHECK_THROWS(Tensor::wrap(data, {3, 2}, dtype_of<float>(), {1}), "ValueError", "one stride");
    CHECK(Tensor::wrap(static_cast<float *>(data), {3}, {kDLCUDA, 1}).device().device_id == 1);
  }
  CHECK(alive.expired());
}

int main() {
  rounds_to_nearest_even<float16>(10, 15);
  rounds_to_nearest_even<bfloat16>(7, 127);
  dtypes_compare_and_dispatch();
  any_memory_can_be_wrapped();
}

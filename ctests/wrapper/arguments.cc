// What the wrapper does to arguments on their way: strides, run-time counts and wide integers.
#include <cmath>
#include <tenon/tenon.hpp>

#include "check.h"
#include "throws.h"

using tenon::Any;
using tenon::Function;
using tenon::TensorView;

static void missing_strides_are_supplied() {
  float data[1024] = {};
  int64_t shape[] = {2, 3, 4}, twos[] = {2, 2, 2, 2, 2, 2, 2, 2, 2, 2}, given[] = {1, 2, 6};
  DLTensor bare = TenonDLTensor(data, tenon::dtype_of<float>(), 3, shape), strided = bare;
  DLTensor deep = TenonDLTensor(data, bare.dtype, 10, twos);
  strided.strides = given;
  auto leading = Function::of([](TensorView a, TensorView b) {
    return a->strides[0] * 1000 + b->strides[0];
  });
  CHECK(leading(bare, &deep).as<int>() == 12512);
  CHECK(leading(strided, TensorView(bare)).as<int>() == 1012);
  CHECK(leading.apply({deep, strided}).as<int>() == 512001);
  CHECK(!bare.strides);
  CHECK(Function::of([](Any same) { return same; })(bare).raw().v_ptr == &bare);
  CHECK(Function::of([](TensorView a, TensorView b) { return &*a == &*b; })(bare, bare).as<bool>());
}

static void any_number_of_arguments_is_passed() {
  std::vector<Any> args;
  for (int count = 0; count < 40; args.push_back(count++)) {
    CHECK(Function::global("ffi.Array").apply(args).as<tenon::Array>().size() == count);
  }
}

static Any big(std::vector<uint64_t> words) {
  TVMFFIByteArray bytes = {reinterpret_cast<const char *>(words.data()), 8 * words.size()};
  Any value;
  tenon::check(TVMFFIBigIntFromByteArray(&bytes, value.out()));
  return value;
}

static void wide_integers_keep_their_value() {
  auto previous = Function::of([](uint64_t value) { return value - 1; });
  CHECK(previous(UINT64_MAX).as<uint64_t>() == UINT64_MAX - 1);
  CHECK(previous(uint64_t{1} << 63).as<int64_t>() == INT64_MAX);
  CHECK_THROWS(previous(big({0, 1})), "ValueError", "argument 0 is out of range");
  CHECK_THROWS(Any(UINT64_MAX).as<int64_t>(), "ValueError", "out of range");

  CHECK(big({0, 1}).as<double>() == 0x1p64 && big({0, UINT64_MAX}).as<double>() == -0x1p64);
  // Just over half way between two doubles, by a bit in the lowest word.
  CHECK(big({1, 1 << 11, 1}).as<double>() == std::nextafter(0x1p128, INFINITY));
  CHECK(big({0, 1 << 11, 1}).as<double>() == 0x1p128);
  Any huge = big(std::vector<uint64_t>(17, 1));
  CHECK_THROWS(huge.as<double>(), "ValueError", "too large for a float");
  double out = 0;
  CHECK_OK(TenonArgFloat(&big({0, 1}).raw(), 0, "x", &out));
  CHECK(out == 0x1p64);
  CHECK_FAILS(TenonArgFloat(&huge.raw(), 0, "x", &out), "ValueError", "(x) is too large");
}

static void the_c_checks_agree_on_the_upper_half_of_uint64() {
  Any largest(UINT64_MAX), fits(uint64_t{INT64_MAX});
  int64_t integer = 0;
  double real = 0;
  CHECK(!TenonArgInt(&fits.raw(), 0, "x", &integer) && integer == INT64_MAX);
  CHECK_FAILS(TenonArgInt(&largest.raw(), 0, "x", &integer), "ValueError", "(x) is out of range");
  CHECK(!TenonArgFloat(&largest.raw(), 0, "x", &real) && real == largest.as<double>());
  // As the manual has a C kernel read one.
  TVMFFIByteArray words = TVMFFIBigIntGetContentByteArray(&largest.raw());
  const uint64_t wanted[] = {UINT64_MAX, 0};
  CHECK(words.size == sizeof wanted && !memcmp(words.data, wanted, sizeof wanted));
}

int main() {
  missing_strides_are_supplied();
  any_number_of_arguments_is_passed();
  wide_integers_keep_their_value();
  the_c_checks_agree_on_the_upper_half_of_uint64();
}

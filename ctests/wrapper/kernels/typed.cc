// Exports of every parameter type that tenon.hpp converts.
#include <stdexcept>
#include <tenon/tenon.hpp>

static int64_t add(int32_t a, uint8_t b) noexcept { return int64_t{a} + b; }

TENON_EXPORT(add, add);
TENON_EXPORT(echo, [](tenon::Any value) { return value; });
TENON_EXPORT(length, [](std::string_view text) { return text.size(); });
TENON_EXPORT(or_else, [](std::optional<double> value, bool negate) {
  return (negate ? -1 : 1) * value.value_or(0.5);
});
TENON_EXPORT(fill, [](tenon::TensorView x, float value) {
  for (int64_t i = 0; i < x.size(); ++i) x.data<float>()[i] = value;
});
TENON_EXPORT(make, [](DLDataType dtype, DLDevice device) {
  return tenon::Tensor::empty({2, 3}, dtype, device);
});
TENON_EXPORT(apply, [](const tenon::Function &f, const tenon::Map &map) { return f(map["key"]); });
TENON_EXPORT(fail, [](int how) {
  if (how == 0) throw tenon::Error("KeyError", "ours");
  if (how == 1) throw std::logic_error("standard");
  if (how == 2) throw std::bad_alloc();
  throw how;
});

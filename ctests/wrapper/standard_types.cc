// Pointers, enums, vectors and tuples cross a call, containers iterate, and functions are declared.
#include <tenon/tenon.hpp>

#include "check.h"
#include "throws.h"

using tenon::Function;
using tenon::Tensor;

enum class Mode : uint8_t { kSum, kMean };
struct State {
  int calls;
};

static void a_typed_pointer_takes_a_tensor_or_an_address() {
  Function read = Function::of([](const float *x, State *state) {
    ++state->calls;
    return x ? x[1] : -1;
  });
  float data[] = {1, 2};
  int32_t ints[] = {1, 2};
  State state = {0};
  CHECK(read(Tensor::wrap(data, {2}), &state).as<float>() == 2);
  CHECK(read(&data[0], &state).as<float>() == 2 && read(nullptr, &state).as<float>() == -1);
  CHECK(state.calls == 3);
  CHECK_THROWS(read(Tensor::wrap(ints, {2}), &state), "TypeError",
               "argument 0 must have dtype float32, not int32");
}

static void enums_vectors_and_tuples_cross_both_ways() {
  using Answer = std::tuple<Mode, std::vector<std::string>, std::array<int, 2>>;
  Function f = Function::of([](Mode mode, std::vector<int64_t> sizes, std::pair<int, int> pad) {
    return Answer(mode, std::vector<std::string>(sizes.size(), "a"), {pad.second, pad.first});
  });
  Answer found = f(Mode::kMean, std::vector<int>{4, 5}, std::tuple(1, 2)).as<Answer>();
  CHECK(found == Answer(Mode::kMean, {"a", "a"}, {2, 1}));
  CHECK_THROWS(f(300, std::vector<int>(), std::tuple(1, 2)), "ValueError", "out of range: 300");
  CHECK_THROWS(f(0, std::tuple(1, "two"), std::tuple(1, 2)), "TypeError",
               "argument 1 has a wrong item 1: the value must be int");
  CHECK_THROWS(f(0, std::vector<int>(), std::tuple(1)), "ValueError", "must have 2 items, not 1");
}

static void containers_iterate() {
  std::string seen;
  for (tenon::Any item : tenon::Array::of({"a", "b"})) seen += item.as<std::string>();
  for (auto [key, value] : tenon::Map::of({{"c", 1}, {"d", 2}})) {
    seen += key.as<std::string>() + std::to_string(value.as<int>());
  }
  CHECK(seen == "abc1d2");
}

static void a_function_is_declared() {
  Function plain = Function::of([](const float *x, float factor) { return x[0] * factor; });
  Function declared = plain.declare("x: float32[1], factor: float = 3");
  float data[] = {2, 2};
  CHECK(declared(Tensor::wrap(data, {1})).as<float>() == 6);
  CHECK_THROWS(declared(Tensor::wrap(data, {2})), "ValueError", "x must have shape [1], not [2]");
  CHECK(!plain.signature() && declared.signature() == "x: float32[1], factor: float = 3.0");
}

int main() {
  a_typed_pointer_takes_a_tensor_or_an_address();
  enums_vectors_and_tuples_cross_both_ways();
  containers_iterate();
  a_function_is_declared();
}

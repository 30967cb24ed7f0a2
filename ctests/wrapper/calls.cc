// tenon.hpp, from both sides of a call.
#include <tenon/tenon.hpp>

#include "check.h"
#include "throws.h"

using tenon::Any;
using tenon::Function;

static void values_cross_and_come_back(const Function &echo) {
  CHECK(echo(INT64_MIN).as<int64_t>() == INT64_MIN && echo(2.5f).as<double>() == 2.5);
  CHECK(echo(true).raw().type_index == kTVMFFIBool && echo(nullptr).is_none());
  CHECK(echo("a literal of some length").as<std::string>() == "a literal of some length");
  CHECK(echo(std::string("a\0b", 3)).as<std::string>() == std::string("a\0b", 3));
  CHECK(echo(std::string_view("cut short", 3)).as<std::string>() == "cut");
  CHECK(echo(std::optional<int>()).is_none() && echo(std::optional<int>(3)).as<int>() == 3);
  CHECK(echo(static_cast<void *>(stdout)).as<void *>() == stdout);
  CHECK(echo(DLDevice{kDLCUDA, 2}).as<DLDevice>().device_id == 2);
  CHECK(echo(echo).as<tenon::Object>().handle() == echo.handle());

  CHECK(echo(UINT64_MAX).as<uint64_t>() == UINT64_MAX);
  CHECK_THROWS(echo(-1).as<uint64_t>(), "ValueError", "the value is out of range: -1");
  CHECK_THROWS(echo(INT64_MIN).as<uint64_t>(), "ValueError", "out of range");
  CHECK_THROWS(echo(1.5).as<int>(), "TypeError", "the value must be int, not float");
  CHECK_THROWS(echo(echo).as<tenon::Array>(), "TypeError", "must be ffi.Array, not ffi.Function");
}

static void parameters_are_checked(const tenon::Module &kernels) {
  CHECK(kernels["add"](-5, 255).as<int>() == 250 && kernels["length"]("four").as<int>() == 4);
  CHECK(kernels["or_else"](std::nullopt, true).as<double>() == -0.5);
  CHECK(kernels["or_else"](2, false).as<double>() == 2);
  CHECK_THROWS(kernels["add"](1), "TypeError", "expected 2 arguments, not 1");
  CHECK_THROWS(kernels["add"](1, 256), "ValueError", "argument 1 is out of range: 256");
  CHECK_THROWS(kernels["add"]("a", "b"), "TypeError", "argument 0 must be int, not ffi.String");

  Any metadata = Function::global("ffi.ModuleGetFunctionMetadata")(kernels, "or_else", false);
  CHECK(metadata.as<std::string>() ==
        R"({"type_schema":"{\"type\":\"ffi.Function\",\"named_args\":{)"
        R"(\"return\":[{\"type\":\"float\"}],\"params\":[)"
        R"({\"type\":\"Optional\",\"args\":[{\"type\":\"float\"}]},{\"type\":\"bool\"}]}}"})");
}

// A kernel that returned a DLTensor by value would hand its caller a dangling pointer.
static_assert(!std::is_convertible_v<DLTensor, Any> && std::is_convertible_v<DLTensor &, Any>);

static void tensors_are_shared(const tenon::Module &kernels) {
  float data[4] = {};
  int64_t shape[] = {2}, strides[] = {2};
  DLTensor bare = TenonDLTensor(data, tenon::dtype_of<float>(), 1, shape);
  CHECK(kernels["fill"](tenon::Tensor::wrap(data, {2, 2}), 1).is_none() && data[3] == 1);
  kernels["fill"](bare, 2);
  CHECK(data[1] == 2 && data[2] == 1);
  bare.strides = strides;
  CHECK_THROWS(kernels["fill"](&bare, 3), "ValueError", "contiguous");
  shape[0] = -1;
  CHECK_THROWS(kernels["fill"](&bare, 3), "ValueError", "argument 0 has an invalid shape");

  auto made = kernels["make"](tenon::dtype_of<int16_t>(), DLDevice{kDLCPU, 0}).as<tenon::Tensor>();
  CHECK(made.size() == 6 && made->shape[1] == 3 && made.data<int16_t>() == made->data);
  CHECK_THROWS(kernels["fill"](made, 1), "TypeError", "dtype float32, not int16");
  CHECK_THROWS(tenon::Tensor().size(), "ValueError", "null");

  DLManagedTensorVersioned *exported;
  const float *constant = data;
  CHECK_OK(TVMFFITensorToDLPackVersioned(tenon::Tensor::wrap(constant, {4}).handle(), &exported));
  CHECK(exported->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  exported->deleter(exported);
}

static void containers_and_callbacks(const tenon::Module &kernels) {
  auto map = tenon::Map::of({{"key", tenon::Array::of({1, "two", 3.0})}, {7, nullptr}});
  auto size = Function::of([](const tenon::Array &array) { return array.size(); });
  CHECK(kernels["apply"](size, map).as<int>() == 3 && map.keys()[1].as<int>() == 7);
  auto dict = Function::global("ffi.Dict")("key", Function::global("ffi.List")(1, 2));
  CHECK(kernels["apply"](size, dict).as<int>() == 2 && dict.as<tenon::Map>().size() == 1);
  CHECK(Function::global("ffi.Shape")(4, 5).as<tenon::Array>()[1].as<int>() == 5);
  CHECK_THROWS(size(dict), "TypeError", "argument 0 must be ffi.Array, not ffi.Dict");
  CHECK_THROWS(map["absent"], "KeyError", "absent");
  CHECK_THROWS(map.keys()[2], "IndexError", "2");

  auto failing = Function::of([](Any) { throw tenon::Error("OSError", "from the callback"); });
  CHECK_THROWS(kernels["apply"](failing, map), "OSError", "from the callback");

  auto state = std::make_shared<int>(0);
  Function counter = Function::of([state, own = std::make_unique<int>(2)] { *state += *own; });
  Function copy = counter, moved = std::move(counter);
  CHECK(!counter && strong_count(copy.handle()) == 2);
  moved();
  copy = moved = Function();
  CHECK(*state == 2 && state.use_count() == 1);
  CHECK_THROWS(copy(), "ValueError", "NULL");
}

static void failures_become_exceptions(const tenon::Module &kernels) {
  CHECK_THROWS(kernels["fail"](1), "RuntimeError", "standard");
  CHECK_THROWS(kernels["fail"](2), "MemoryError", "");
  CHECK_THROWS(kernels["fail"](3), "RuntimeError", "unknown");
  CHECK_THROWS(kernels["absent"], nullptr, "absent");
  CHECK_THROWS(tenon::Module::load("./missing.so"), "RuntimeError", "missing.so");
  CHECK_THROWS(Function::global("no.such"), "ValueError", "no.such");
  CHECK_THROWS(tenon::check(-1), "RuntimeError", "without raising");
  CHECK_THROWS(tenon::check(-2), "EnvErrorAlreadySet", "");
  try {
    kernels["fail"](0);
    CHECK(!"nothing was thrown");
  } catch (const tenon::Error &error) {
    CHECK(!strcmp(error.what(), "ours") && error.format().find("typed.cc") != std::string::npos);
  }
}

int main() {
  tenon::Module kernels = tenon::Module::load(KERNEL("typed"));
  values_cross_and_come_back(kernels["echo"]);
  parameters_are_checked(kernels);
  tensors_are_shared(kernels);
  containers_and_callbacks(kernels);
  failures_become_exceptions(kernels);
  return 0;
}

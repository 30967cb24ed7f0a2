// Calls the Rust kernels through upstream's C++ headers: upstream_host stock|tenon
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>

#include <cassert>
#include <string>

using namespace tvm::ffi;

template <typename... Args>
static std::string error_of(const Function &function, Args... args) {
  try {
    function(args...);
  } catch (const Error &error) {
    return error.kind() + ": " + error.message();
  }
  return "";
}

int main(int, char **argv) {
  const bool is_stock = argv[1] == std::string("stock");
  Module module = Module::LoadFromFile("./scale.so");
  auto get = [&](const char *name) { return module->GetFunction(name).value(); };

  float data[] = {1, 2};
  int64_t extent = 2;
  DLTensor x = {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &extent, nullptr, 0};
  get("scale")(&x, 3);
  assert(data[0] == 3 && data[1] == 6);
  assert(module->GetFunctionDoc("scale").value() == "Multiplies each element of x by the factor.");

  Tensor counted = get("iota")(3).cast<Tensor>();
  assert(counted.numel() == 3 && static_cast<int32_t *>(counted.data_ptr())[2] == 2);
  // Tenon enforces the signature. The stock library leaves it to the Rust function's own check.
  assert(error_of(get("scale"), counted, 3) ==
         (is_stock ? "TypeError: argument 0 (x): expected a tensor of float32, not of int32"
                   : "TypeError: scale: x must have dtype float32, not int32"));
  assert(error_of(get("panics"), "on purpose") == "RuntimeError: Rust code panicked: on purpose");

  Map<String, Array<int64_t>> map = {{"a", {1, 2}}, {"a longer key", {3}}};
  auto sums = get("sum_values")(map).cast<Array<int64_t>>();
  assert(sums[0] == 2 && sums[1] == 6);

  Function twice = get("twice")(Function::FromTyped([](int64_t n) {
    if (n > 99) TVM_FFI_THROW(KeyError) << "too large";
    return n * n;
  })).cast<Function>();
  assert(twice(3).cast<int64_t>() == 81 && error_of(twice, 10) == "KeyError: too large");

  bool is_named = error_of(get("needs_tenon")).find("has no TenonStreamCreate") != std::string::npos;
  assert(is_named == is_stock);
}

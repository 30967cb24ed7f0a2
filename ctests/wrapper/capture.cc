// Streams, graphs and the capture scope of tenon.hpp, on the CPU.
#include <stdexcept>
#include <tenon/tenon.hpp>

#include "check.h"
#include "throws.h"

int main() {
  setenv("TENON_DEVICE", "cpu", 1);
  auto stream = tenon::Stream::create(tenon::default_device());
  auto add = tenon::Function::of([](tenon::TensorView x, float step) {
    CHECK(TVMFFIEnvGetStream(kDLCPU, 0) != nullptr);
    return *x.data<float>() += step;
  });
  float total = 0, copied = 0;
  auto x = tenon::Tensor::wrap(&total, {}), y = tenon::Tensor::wrap(&copied, {});
  CHECK(stream.call(add, x, 1).as<float>() == 1 && stream.call_staged(add, x, 1).as<float>() == 2);

  tenon::Capture capture(stream);
  CHECK_THROWS(tenon::Capture(stream), nullptr, "captur");
  stream.call(add, x, 10);
  stream.copy(x, y);
  tenon::Graph graph = capture.end();
  CHECK_THROWS(capture.end(), "RuntimeError", "already ended");
  CHECK(total == 2 && copied == 0);
  graph.launch(stream);
  graph.launch(tenon::Any(stream).as<tenon::Stream>());
  stream.synchronize();
  CHECK(total == 22 && copied == 22);

  try {
    tenon::Capture abandoned(stream);
    stream.call(add, x, 100);
    throw std::runtime_error("on purpose");
  } catch (const std::runtime_error &) {
    CHECK(total == 22 && TVMFFIEnvGetStream(kDLCPU, 0) == nullptr);
  }
  CHECK(stream.call(add, x, 1).as<float>() == 23);
  CHECK_THROWS(graph.launch(tenon::Any(x).as<tenon::Stream>()), "TypeError", "ffi.Tensor");
  return 0;
}

// A kernel library in C++: one line exports each typed function.
#include <tenon/tenon.hpp>

static tenon::Tensor map(tenon::TensorView x, const tenon::Function &f) {
  if (x->device.device_type != kDLCPU) throw tenon::Error("ValueError", "x must be on the CPU");
  const float *in = x.data<float>();
  tenon::Tensor y = tenon::Tensor::empty({x->shape, x->shape + x->ndim}, x->dtype);
  float *out = y.data<float>();
  for (int64_t i = 0, size = x.size(); i < size; ++i) out[i] = f(in[i]).as<float>();
  return y;
}

TENON_EXPORT(map, map);
TENON_EXPORT(greet, [](const std::string &name) { return "hello, " + name; });

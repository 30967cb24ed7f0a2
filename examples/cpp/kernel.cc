// A kernel library in C++: one line exports each typed function, and one declares it.
#include <tenon/tenon.hpp>

// Sets each element of y to f(that element of x).
static void map(tenon::TensorView x, const tenon::Function &f, float *y) {
  const float *data = x.data<float>();
  int64_t count = x.size();
  for (int64_t i = 0; i < count; ++i) y[i] = f(data[i]).as<float>();
}
TENON_EXPORT(map, map);
TENON_SIGNATURE(map, "cpu: x: float32[...], f: any, out y: float32[...]");

TENON_EXPORT(greet, [](const std::string &name) { return "hello, " + name; });
TENON_SIGNATURE(greet, "name: str");

// Declared kernels, for the tests of signatures and operators.
#include <algorithm>
#include <cmath>
#include <tenon/tenon.hpp>

using tenon::TensorView;

TENON_SIGNATURE(scale, "cpu: inout x: float32[...], factor: float = 3");
TENON_EXPORT(scale, [](TensorView x, float factor) {
  for (int64_t i = 0; i < x.size(); ++i) x.data<float>()[i] *= factor;
});

TENON_SIGNATURE(affine, "cpu: out y: T=float32|float64|bfloat16[..., n], x: T[..., n], w: T[n], "
                        "b: T[n] = None, gain: float = 1");
TENON_EXPORT(affine, [](TensorView y, TensorView x, TensorView w, std::optional<TensorView> b,
                        double gain) {
  tenon::dispatch<float, double, tenon::bfloat16>(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    for (int64_t i = 0, n = w.size(); i < x.size(); ++i) {
      y.data<T>()[i] = gain * x.data<T>()[i] * w.data<T>()[i % n] + (b ? b->data<T>()[i % n] : zero);
    }
  });
});

TENON_SIGNATURE(root, "x: float32[...], out y: float32[...]");
TENON_EXPORT(root, [](TensorView x, float *y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = std::sqrt(x.data<float>()[i]);
});

TENON_SIGNATURE(root_backward, "dy: float32[...], x: float32[...], y: float32[...], "
                               "out dx: float32[...]");
TENON_EXPORT(root_backward, [](const float *dy, TensorView x, const float *y, float *dx) {
  for (int64_t i = 0; i < x.size(); ++i) dx[i] = dy[i] / (2 * y[i]);
});

// Its items are not independent, though `...` is its only axis.
TENON_SIGNATURE(shares, "x: float32[...], out y: float32[...]");
TENON_EXPORT(shares, [](TensorView x, float *y) {
  float total = 0;
  for (int64_t i = 0; i < x.size(); ++i) total += x.data<float>()[i];
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x.data<float>()[i] / total;
});

TENON_SIGNATURE(top, "x: float32[n], k: int, out values: float32[k], out indices: int32[k], "
                     "scratch order: int32[n], end: str = 'largest'");
TENON_EXPORT(top, [](TensorView x, int64_t k, float *values, int32_t *indices, int32_t *order,
                     std::string_view end) {
  const float *data = x.data<float>();
  float sign = end == "largest" ? 1 : -1;
  for (int32_t i = 0; i < x.size(); ++i) order[i] = i;
  std::sort(order, order + x.size(), [&](int a, int b) { return sign * data[a] > sign * data[b]; });
  for (int64_t i = 0; i < k; ++i) values[i] = data[indices[i] = order[i]];
});

TENON_SIGNATURE(pair_sums, "x: float32[..., 2*d] align(256), out y: float32[..., d] align(256)");
TENON_EXPORT(pair_sums, [](const float *x, TensorView y) {
  for (int64_t i = 0; i < y.size(); ++i) y.data<float>()[i] = x[2 * i] + x[2 * i + 1];
});

TENON_SIGNATURE(accumulate, "inout total: float32[n], x: float32[n], out before: float32[n]");
TENON_EXPORT(accumulate, [](TensorView total, const float *x, float *before) {
  for (int64_t i = 0; i < total.size(); ++i) {
    before[i] = total.data<float>()[i];
    total.data<float>()[i] += x[i];
  }
});

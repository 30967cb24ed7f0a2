// Layer norm and GELU for the CPU, each with its gradient. A signature does all the checking.
#include <algorithm>
#include <cmath>
#include <tenon/tenon.hpp>

using tenon::TensorView;

// The mean of one row, and the inverse of its standard deviation.
struct Moments {
  double mean = 0;
  double inverse_deviation = 0;

  Moments(const float *row, int64_t n, double eps) {
    double variance = 0;
    for (int64_t i = 0; i < n; ++i) mean += double{row[i]} / n;
    for (int64_t i = 0; i < n; ++i) variance += (row[i] - mean) * (row[i] - mean) / n;
    inverse_deviation = 1 / std::sqrt(variance + eps);
  }
  double normalize(float x) const { return (x - mean) * inverse_deviation; }
};

static void layer_norm(TensorView rows, const float *weight, const float *bias, float *y,
                       double eps) {
  const float *x = rows.data<float>();
  const float *end = x + rows.size();
  int64_t n = rows.shape(-1);
  for (; x < end; x += n, y += n) {
    Moments moments(x, n, eps);
    for (int64_t i = 0; i < n; ++i) y[i] = moments.normalize(x[i]) * weight[i] + bias[i];
  }
}
TENON_EXPORT(layer_norm, layer_norm);
TENON_SIGNATURE(layer_norm, "cpu: x: float32[..., n], weight: float32[n], bias: float32[n], "
                            "out y: float32[..., n], eps: float = 1e-5");

static void layer_norm_backward(const float *dy, TensorView rows, const float *weight,
                                const float * /*bias*/, double eps, float *dx, float *dweight,
                                float *dbias) {
  const float *x = rows.data<float>();
  const float *end = x + rows.size();
  int64_t n = rows.shape(-1);
  std::fill_n(dweight, n, 0);
  std::fill_n(dbias, n, 0);
  for (; x < end; x += n, dy += n, dx += n) {
    Moments moments(x, n, eps);
    // The row's means of dy * weight, and of that times the normalized x.
    double mean = 0;
    double slope = 0;
    for (int64_t i = 0; i < n; ++i) {
      mean += double{dy[i]} * weight[i] / n;
      slope += dy[i] * weight[i] * moments.normalize(x[i]) / n;
    }
    for (int64_t i = 0; i < n; ++i) {
      double normal = moments.normalize(x[i]);
      dx[i] = (dy[i] * weight[i] - mean - normal * slope) * moments.inverse_deviation;
      dweight[i] += dy[i] * normal;
      dbias[i] += dy[i];
    }
  }
}
TENON_EXPORT(layer_norm_backward, layer_norm_backward);
TENON_SIGNATURE(layer_norm_backward,
                "cpu: dy: float32[..., n], x: float32[..., n], weight: float32[n], "
                "bias: float32[n], eps: float, "
                "out dx: float32[..., n], out dweight: float32[n], out dbias: float32[n]");

// GPT-2's GELU is x (1 + tanh(a (x + b x^3))) / 2.
constexpr double kA = 0.7978845608028654;  // sqrt(2 / pi)
constexpr double kB = 0.044715;
static double gate(double x) { return std::tanh(kA * (x + kB * x * x * x)); }

static void gelu(TensorView in, float *y) {
  const float *x = in.data<float>();
  for (int64_t i = 0, size = in.size(); i < size; ++i) y[i] = x[i] * (1 + gate(x[i])) / 2;
}
TENON_EXPORT(gelu, gelu);
TENON_SIGNATURE(gelu, "cpu: x: float32[...], out y: float32[...]");

static void gelu_backward(const float *dy, TensorView in, float *dx) {
  const float *x = in.data<float>();
  for (int64_t i = 0, size = in.size(); i < size; ++i) {
    double t = gate(x[i]);
    dx[i] = dy[i] * (1 + t + x[i] * (1 - t * t) * kA * (1 + 3 * kB * x[i] * x[i])) / 2;
  }
}
TENON_EXPORT(gelu_backward, gelu_backward);
TENON_SIGNATURE(gelu_backward, "cpu: dy: float32[...], x: float32[...], out dx: float32[...]");

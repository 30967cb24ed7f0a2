// A real kernel that checks its own arguments, so that it does the same work on both libraries.
#include <math.h>
#include <tenon/tenon.h>

// rms_norm(x, weight, y, epsilon): scales each row of x to a root mean square of 1, then by weight.
TENON_KERNEL(rms_norm) {
  const DLDataType f32 = TenonDataType(kDLFloat, 32);
  DLTensor *x, *weight, *y;
  double epsilon;
  if (TenonArgCount(num_args, 4) ||
      TenonArgTensor(args, 0, "x", f32, 2, kDLCPU, &x) ||
      TenonArgTensor(args, 1, "weight", f32, 1, kDLCPU, &weight) ||
      TenonArgTensor(args, 2, "y", f32, 2, kDLCPU, &y) ||
      TenonArgFloat(args, 3, "epsilon", &epsilon) ||
      TenonArgExtent(args, 1, "weight", 0, x->shape[1]) ||
      TenonArgExtent(args, 2, "y", 0, x->shape[0]) ||
      TenonArgExtent(args, 2, "y", 1, x->shape[1])) {
    return -1;
  }

  const int64_t rows = x->shape[0], width = x->shape[1];
  const float *in = TenonDLTensorData(x), *gain = TenonDLTensorData(weight);
  float *out = TenonDLTensorData(y);
  for (int64_t row = 0; row < rows; ++row, in += width, out += width) {
    double sum = 0;
    for (int64_t i = 0; i < width; ++i) sum += (double)in[i] * in[i];
    const double scale = 1 / sqrt(sum / (double)width + epsilon);
    for (int64_t i = 0; i < width; ++i) out[i] = (float)(in[i] * scale * gain[i]);
  }
  return 0;
}

// A kernel library in C. It is not linked to Tenon: the host that loads it supplies the symbols.
#include <math.h>
#include <tenon/tenon.h>

// Scales each row of x to a root mean square of 1, and then by weight.
TENON_SIGNATURE(rms_norm, "cpu: x: float32[rows, n], weight: float32[n], out y: float32[rows, n], "
                          "epsilon: float");
TENON_KERNEL(rms_norm) {
  const int64_t *shape = TenonAnyGetTensor(&args[0])->shape, n = shape[1];
  const float *x = TenonAnyGetData(&args[0]), *weight = TenonAnyGetData(&args[1]);
  float *y = TenonAnyGetData(&args[2]);
  for (int64_t row = 0; row < shape[0]; ++row, x += n, y += n) {
    double sum = 0;
    for (int64_t i = 0; i < n; ++i) sum += (double)x[i] * x[i];
    const double scale = 1 / sqrt(sum / (double)n + TenonAnyGetFloat(&args[3]));
    for (int64_t i = 0; i < n; ++i) y[i] = (float)(x[i] * scale * weight[i]);
  }
  return 0;
}

// Gives the stream on which a GPU kernel would launch its work for x.
TENON_SIGNATURE(stream_for, "x: T[...] strided");
TENON_KERNEL(stream_for) {
  DLDevice device = TenonAnyGetTensor(&args[0])->device;
  *result = TenonAnyPointer(TVMFFIEnvGetStream(device.device_type, device.device_id));
  return 0;
}

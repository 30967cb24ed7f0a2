// A kernel library in C. It is not linked to Tenon: the host that loads it supplies the symbols.
#include <math.h>
#include <tenon/tenon.h>

// Scales each row of x to a root mean square of 1, and then by weight.
TENON_SIGNATURE(rms_norm, "cpu: x: float32[rows, n], weight: float32[n], out y: float32[rows, n], "
                          "epsilon: float");
TENON_KERNEL(rms_norm) {
  const float *x = TenonAnyGetData(&args[0]);
  const float *weight = TenonAnyGetData(&args[1]);
  float *y = TenonAnyGetData(&args[2]);
  double epsilon = TenonAnyGetFloat(&args[3]);
  int64_t rows = TenonAnyGetTensor(&args[0])->shape[0];
  int64_t n = TenonAnyGetTensor(&args[0])->shape[1];

  for (int64_t row = 0; row < rows; ++row) {
    const float *x_row = x + row * n;
    float *y_row = y + row * n;
    double squares = 0;
    for (int64_t i = 0; i < n; ++i) squares += (double)x_row[i] * x_row[i];
    double scale = 1 / sqrt(squares / (double)n + epsilon);
    for (int64_t i = 0; i < n; ++i) y_row[i] = (float)(x_row[i] * scale * weight[i]);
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

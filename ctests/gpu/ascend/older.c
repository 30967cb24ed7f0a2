/* On an old chip, or with an old CANN, what is missing says so and the rest works.
 * Usage: older chip|cann */
#include "device/device.h"

static void strided_uploads_work_with_or_without_2d_copies(void) {
  Handle host = ramp(HOST, 32, 0), x = empty(device, 16);
  Handle from = view(host, 0, 2, DIMS(4, 4), DIMS(8, 1)), to = view(x, 0, 2, DIMS(4, 4), NULL);
  Handle last_row = view(x, 12, 1, DIMS(4), NULL);
  for (int i = 0; i < 3; ++i) CHECK_OK(TenonStreamCopy(stream, from, to));
  CHECK(holds(last_row, 24, 1));
  bool has_2d_copies = !strstr(getenv("TENON_SIM_ASCEND") ?: "", "version=4");
  CHECK(has_2d_copies || sim->calls("aclrtMemcpy2dAsync") == 1);
  RELEASE(host, x, from, to, last_row);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  open_device();
  Handle x = ramp(device, 8, 0), host = ramp(HOST, 8, 0), none, properties;
  CHECK_FAILS(TenonGraphBegin(stream), "RuntimeError", "has no");
  if (!strcmp(argv[1], "cann")) {
    size_t size;
    void *image = sim->image("axpy", true, &size);
    CHECK_FAILS(TenonImageLoad(kDLAscend, 0, image, size, &none), "RuntimeError", "has no");
    free(image);
  }
  CHECK_OK(TenonDeviceProperties(kDLAscend, 0, &properties));

  Handle odd = view(x, 1, 1, DIMS(4), DIMS(2)), even = view(x, 0, 1, DIMS(4), DIMS(2));
  CHECK_OK(TenonStreamFill(stream, odd, &(float){1.1f}, sizeof(float)));
  CHECK_OK(TenonStreamCopy(stream, odd, even));
  CHECK(holds(x, 1.1f, 0));
  TVMFFIAny args[] = {OBJECT(x), OBJECT(host), TenonAnyFloat(1)}, result = TenonAnyNone();
  CHECK_OK(TenonStreamCallStaged(stream, axpy, args, NULL, 3, &result));
  CHECK(floats(host)[7] == 7 + 1.1f);
  RELEASE(x, host, properties, odd, even);
  run(strided_uploads_work_with_or_without_2d_copies);
  /* ACL logs each refusal. */
  CHECK(sim->calls("aclmdlRICaptureThreadExchangeMode") <= 1);
  return close_device();
}

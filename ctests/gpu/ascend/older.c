/* On an old chip, or with an old CANN, what is missing says so and the rest works.
 * Usage: older chip|cann */
#include "device/device.h"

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
  return close_device();
}

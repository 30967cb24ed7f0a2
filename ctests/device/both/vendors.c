/* CUDA and HIP in one process. The first two arguments are their simulators. */
#include "../random_views.h"

static const DLDevice AMD = {kDLROCM, 0};

static void copies_bounce_between_vendors(void) {
  Handle on_amd = new_stream(AMD), x = ramp(device, 8, 0), y = ramp(AMD, 8, 0), event;
  copy_random_views(stream, device, AMD, 0, scaled(30, 3));
  copy_random_views(on_amd, device, AMD, 0, scaled(30, 3));
  copy_random_views(stream, AMD, (DLDevice){kDLCUDAHost, 0}, 0, scaled(30, 3));
  CHECK_OK(TenonEventCreate(kDLCUDA, 0, &event));
  CHECK_OK(call_axpy(stream, x, x, 1));
  CHECK_OK(TenonEventRecord(event, stream));
  CHECK_OK(TenonStreamWaitEvent(on_amd, event));
  CHECK_OK(TenonStreamCopy(on_amd, x, y));
  CHECK(holds(y, 0, 2));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_FAILS(TenonStreamCopy(stream, x, y), "ValueError", "bounce");
  CHECK_OK(TenonGraphEnd(stream, NULL));
  RELEASE(on_amd, x, y, event);
}

int main(int argc, char **argv) {
  CHECK(argc > 2);
  setenv("TENON_CUDA_LIBRARY", argv[1], 1);
  setenv("TENON_HIP_LIBRARY", argv[2], 1);
  setenv("TENON_DEVICE", "cuda", 1);
  open_device();
  run(copies_bounce_between_vendors);
  CHECK_OK(TenonDeviceReleaseCache(kDLROCM, 0));
  SimCounters amd = sim_open(argv[2])->counters();
  CHECK(!amd.allocations && !amd.streams && !amd.violations);
  return close_device();
}

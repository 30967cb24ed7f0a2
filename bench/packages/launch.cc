// What Tenon adds to the driver's own launch of a kernel that TVM or TileLang exported.
//
// TENON_CUDA_LIBRARY names bench/null_driver.c, built. Each time is thread CPU time, the best of
// many rounds. A missed target gives status 1.
#include <dlfcn.h>

#include <cmath>

#include "../../ctests/tvm_runtime/gpu/payload.h"
#include "../count_allocations.h"
#include "../timing.h"

template <class Call> static double nanoseconds(Call call) {
  const int calls = 2000;
  double best = INFINITY;
  for (int round = 0; round < 300; ++round) {
    double start = cpu_ns();
    for (int count = 0; count < calls; ++count) call();
    best = least(best, (cpu_ns() - start) / calls);
  }
  return best;
}

int main() try {
  const Embedded kernel = {"k",
                           {HANDLE, HANDLE, HANDLE, FLOAT32, INT32},
                           {"blockIdx.x", "threadIdx.x", "tirx.use_dyn_shared_memory"}};
  tenon::Module library = load_embedded("cuda", payload_with(kernel, "ptx", ".version 7.0"));
  tenon::Function set_device = library["__tvm_set_device"];
  tenon::Function launch = library["k"];
  tenon::Function::global("tenon.DeviceSetCurrent")(DLDevice{kDLCUDA, 0});

  TVMFFIAny pointer = TenonAnyPointer(&heap_allocations);
  TVMFFIAny result = TenonAnyNone();
  TVMFFIAny device[] = {TenonAnyInt(kDLCUDA), TenonAnyInt(0)};
  TVMFFIAny args[] = {pointer,         pointer,        pointer,          TenonAnyFloat(2),
                      TenonAnyInt(99), TenonAnyInt(4), TenonAnyInt(128), TenonAnyInt(1024)};
  auto through_tenon = [&] {
    tenon::check(TVMFFIFunctionCall(set_device.handle(), device, 2, &result));
    tenon::check(TVMFFIFunctionCall(launch.handle(), args, 8, &result));
  };
  void *driver = dlopen(getenv("TENON_CUDA_LIBRARY"), RTLD_NOW);
  auto *bare = reinterpret_cast<int (*)()>(dlsym(driver, "cuLaunchKernel"));

  through_tenon();
  long before = heap_allocations;
  double added = nanoseconds(through_tenon) - nanoseconds(bare);
  long allocated = heap_allocations - before;
  bool is_met = added < 100 && allocated == 0;
  printf("| Choosing the device and launching, with 5 parameters | Measured | Target |\n");
  printf("| --- | --- | --- |\n| Added to the driver's call | %.0f ns | Under 100 |\n", added);
  printf("| Allocations | %ld | 0 |\n%s", allocated, is_met ? "" : "missed\n");
  return !is_met;
} catch (const tenon::Error &error) {
  puts(error.format().c_str());
  return 1;
}

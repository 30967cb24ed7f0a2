// What Tenon adds to the driver's own launch of a kernel that TVM or TileLang exported.
//
// TENON_CUDA_LIBRARY names bench/null_driver.c, built. Each time is thread CPU time, the best of
// many rounds. A missed target gives status 1.
#include <dlfcn.h>
#include <time.h>

#include <algorithm>

#include "../../ctests/tvm_runtime/gpu/payload.h"

// These replace libc's in every library, which counts allocations.
static long allocations;
extern "C" {
void *__libc_malloc(size_t), *__libc_realloc(void *, size_t);
void *malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void *realloc(void *old, size_t size) { return ++allocations, __libc_realloc(old, size); }
}

static double now() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

template <class Call> static double nanoseconds(Call call) {
  const int calls = 2000;
  double best = 1e18;
  for (int round = 0; round < 300; ++round) {
    double start = now();
    for (int count = 0; count < calls; ++count) call();
    best = std::min(best, (now() - start) / calls);
  }
  return best;
}

int main() try {
  const Embedded kernel = {"k",
                           {HANDLE, HANDLE, HANDLE, FLOAT32, INT32},
                           {"blockIdx.x", "threadIdx.x", "tirx.use_dyn_shared_memory"}};
  tenon::Module library = load_embedded("cuda", payload_with(kernel, "ptx", ".version 7.0"));
  tenon::Function set_device = library["__tvm_set_device"], launch = library["k"];
  tenon::Function::global("tenon.DeviceSetCurrent")(DLDevice{kDLCUDA, 0});

  TVMFFIAny pointer = TenonAnyPointer(&allocations), result = TenonAnyNone();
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
  long before = allocations;
  double added = nanoseconds(through_tenon) - nanoseconds(bare);
  long allocated = allocations - before;
  bool is_met = added < 100 && allocated == 0;
  printf("| Choosing the device and launching, with 5 parameters | Measured | Target |\n");
  printf("| --- | --- | --- |\n| Added to the driver's call | %.0f ns | Under 100 |\n", added);
  printf("| Allocations | %ld | 0 |\n%s", allocated, is_met ? "" : "missed\n");
  return !is_met;
} catch (const tenon::Error &error) {
  return puts(error.format().c_str()), 1;
}

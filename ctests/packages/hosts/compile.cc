// Compiles source for the default device, which is simulated, with its vendor's real compiler.
#include <tenon/tenon.hpp>
#include <thread>

#include "check.h"
#include "sim.h"
#include "wrapper/throws.h"

static const char SOURCE[] = R"(
#ifdef __CUDACC_RTC__
#include <cuda/std/cstdint>
#include <cuda_fp16.h>
#endif
extern "C" __global__ void NAME(float *x, int n) {
  if (threadIdx.x < n) x[threadIdx.x] *= 2;
})";

static std::string compile(const std::string &source, const std::string &architecture,
                           std::vector<const char *> options = {"-DNAME=twice"}) {
  tenon::Any image;
  tenon::check(TenonCompile(source.c_str(), architecture.c_str(), options.data(),
                            int32_t(options.size()), image.out()));
  return image.as<std::string>();
}

static void check_loads(DLDevice device, const std::string &image) {
  TVMFFIByteArray bytes = {image.data(), image.size()};
  auto loaded = tenon::Function::global("tenon.ImageLoad")(device, TenonAnyBytes(&bytes));
  auto get_kernel = tenon::Function::global("tenon.ImageGetKernel");
  get_kernel(loaded, "twice", "pointer, int32");
  CHECK_THROWS(get_kernel(loaded, "NAME", ""), "RuntimeError", "NAME");
}

int main() {
  DLDevice device = tenon::default_device();
  bool is_cuda = device.device_type == kDLCUDA;
  const Sim *sim = sim_open(getenv(is_cuda ? "TENON_CUDA_LIBRARY" : "TENON_HIP_LIBRARY"));
  sim->define_kernel("twice", "pi", [](const SimLaunch *) { return 0; });
  auto properties = tenon::Function::global("tenon.DeviceProperties")(device).as<tenon::Map>();
  // The simulated NVIDIA card's is no real one.
  auto architecture = is_cuda ? "sm_90a" : properties["architecture"].as<std::string>();

  // The first use comes from two threads at once.
  std::string other;
  std::thread thread([&] { other = compile(std::string("\xef\xbb\xbf") + SOURCE, architecture); });
  std::string image = compile(SOURCE, architecture);
  thread.join();
  CHECK(image.substr(0, 4) == "\177ELF");
  check_loads(device, image);
  check_loads(device, other);
  if (is_cuda) {
    auto options = tenon::Array::of({"-DNAME=twice"});
    auto ptx = tenon::Function::global("tenon.Compile")(SOURCE, "compute_80", options);
    CHECK(ptx.as<std::string>().find(".target sm_80") != std::string::npos);
    check_loads(device, ptx.as<std::string>());
  }

  const char *typo = "extern \"C\" __global__ void f(int *x) {\r\n  *x = undeclared;\r\n}";
  CHECK_THROWS(compile(typo, architecture), "RuntimeError", "undeclared");
  const char *place = is_cuda ? "source.cu(2)" : "source.hip:2";
  CHECK_THROWS(compile(typo, architecture), "RuntimeError", place);
  CHECK_THROWS(compile(SOURCE, architecture, {"--no-such-option"}), "RuntimeError", "no-such");
  for (const char *unknown : {is_cuda ? "sm_1" : "gfx1", is_cuda ? "sm_90z" : "gfx942:turbo+"}) {
    CHECK_THROWS(compile(SOURCE, unknown), "RuntimeError", unknown);
  }
}

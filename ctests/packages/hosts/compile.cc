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
                           const std::vector<std::string> &options = {"-DNAME=twice"}) {
  return tenon::Image::compile(source, architecture, options);
}

static void check_loads(DLDevice device, const std::string &code) {
  auto image = tenon::Image::load(device, code);
  image.kernel("twice", "pointer, int32");
  for (const char *wrong : {"pointer", "pointer, int64", "pointer, int32, pointer"}) {
    CHECK_THROWS(image.kernel("twice", wrong), "ValueError", "parameters of [8, 4] bytes");
  }
}

static void check_templates(DLDevice device, const std::string &architecture) {
  const char *source = "struct Pair { int a; float b; bool c; };"
                       "template <class T> __global__ void fill(T *x, Pair p) { *x = p.b; }"
                       "template __global__ void fill(float *, Pair);";
  auto image = tenon::Image::load(device, compile(source, architecture));
  image.kernel("fill<float>", "pointer, bytes12");
  CHECK_THROWS(image.kernel("fill", ""), "RuntimeError", "`fill<float>(float*, Pair)`");
}

static void check_standard_headers() {
  const char *body = R"(
    #include <cassert>
    #include <cfloat>
    #include <climits>
    #include <cmath>
    #include <cstddef>
    #include <cstdint>
    #include <cstdio>
    #include <limits>
    #include <type_traits>
    #include <utility>
    #include <math.h>
    #include <stdint.h>
    #include <cuda/std/cstdint>
    static_assert(INT32_MAX == INT_MAX && FLT_MAX == std::numeric_limits<float>::max());
    static_assert(std::is_same<std::uint8_t, unsigned char>::value && sizeof(uintptr_t) == 8);
    extern "C" __global__ void f(float *x, std::size_t n, uint32_t i) {
      constexpr float lowest = -INFINITY;
      assert(i < n);
      x[i] = std::isnan(x[0]) ? NAN : std::exp(x[i]) * M_PI + fmaxf(lowest, std::move(x[1]));
      printf("%f", x[i]);
    })";
  compile(body, "sm_80");
  compile(std::string("#include <cuda/std/cmath>\n") + body, "sm_80");
}

// A bundle with one hsaco, compressed as a zlib stream of stored blocks.
static std::string compressed_bundle(const std::string &hsaco) {
  auto raw = [](auto value) { return std::string(reinterpret_cast<char *>(&value), sizeof value); };
  std::string name = "hipv4-amdgcn-amd-amdhsa--gfx942";
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__" + raw(size_t{1}) + raw(size_t{128}) +
                       raw(hsaco.size()) + raw(name.size()) + name;
  bundle.resize(128);
  bundle += hsaco;
  CHECK(bundle.size() <= UINT16_MAX);
  uint32_t low = 1, high = 0;  // Adler-32
  for (unsigned char byte : bundle) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  std::string body = "\x78\x01\x01" + raw(uint16_t(bundle.size())) + raw(uint16_t(~bundle.size())) +
                     bundle + raw(__builtin_bswap32(high << 16 | low));
  return "CCOB" + raw(uint16_t{2}) + raw(uint16_t{0}) + raw(uint32_t(24 + body.size())) +
         raw(uint32_t(bundle.size())) + raw(uint64_t{0}) + body;
}

int main() {
  DLDevice device = tenon::default_device();
  bool is_cuda = device.device_type == kDLCUDA;
  const Sim *sim = sim_open(getenv(is_cuda ? "TENON_CUDA_LIBRARY" : "TENON_HIP_LIBRARY"));
  // It is told of no parameters, since it reads them from each image.
  sim->define_kernel("twice", "", [](const SimLaunch *) { return 0; });
  auto properties = tenon::Function::global("tenon.DeviceProperties")(device).as<tenon::Map>();
  auto architecture = properties["architecture"].as<std::string>();

  // The first use comes from two threads at once.
  std::string other;
  std::thread thread([&] { other = compile(std::string("\xef\xbb\xbf") + SOURCE, architecture); });
  std::string image = compile(SOURCE, architecture);
  thread.join();
  CHECK(image.substr(0, 4) == "\177ELF");
  check_loads(device, image);
  check_loads(device, other);
  CHECK_THROWS(tenon::Image::load(device, image).kernel("NAME", ""), "RuntimeError", "has `twice`");
  check_templates(device, architecture);
  if (is_cuda) {
    std::string ptx = compile(SOURCE, "compute_80");
    CHECK(ptx.find(".target sm_80") != std::string::npos && ptx.find('\0') == std::string::npos);
    check_loads(device, ptx);
    check_standard_headers();
  } else {
    check_loads(device, compressed_bundle(image));
    compile("#include <cstdint>\n#include <math.h>\n__global__ void f(uint32_t *) {}", architecture);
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

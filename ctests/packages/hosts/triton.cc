// `triton FOLDER`: runs what export_triton.py saved, on the default device. If that is simulated,
// host functions stand in for the kernels.
#include <numeric>
#include <tenon/tenon.hpp>

#include "check.h"
#include "hsa_kernels.h"
#include "wrapper/throws.h"

using tenon::Function;
using tenon::Tensor;
using tenon::TensorView;
using tenon::TritonKernel;

static const DLDevice GPU = tenon::default_device();
static const bool is_cuda = GPU.device_type == kDLCUDA;
static const DLDataType FLOAT32 = tenon::dtype_of<float>();

template <class T> T argument(const SimLaunch *launch, int at) { return *(T *)launch->args[at]; }

static float *floats(const SimLaunch *launch, void *address, size_t count) {
  return static_cast<float *>(launch->memory(address, count * sizeof(float)));
}

static int scale(const SimLaunch *launch) {
  CHECK(launch->block[0] == (is_cuda ? 64 : 128));
  CHECK(!argument<void *>(launch, 4) && !argument<void *>(launch, 5));
  int count = std::min<int>(argument<int>(launch, 3), 256 * launch->grid[0]);
  float *x = floats(launch, argument<void *>(launch, 0), count);
  float *y = floats(launch, argument<void *>(launch, 1), count);
  for (int i = 0; i < count; ++i) y[i] = argument<float>(launch, 2) * x[i];
  return 0;
}

// A descriptor starts with its address on both vendors, and ends in two sizes and two strides.
static int double_tiles(const SimLaunch *launch) {
  const int width = is_cuda ? 5 : 11;
  int rows = argument<int>(launch, width - 4);
  int64_t from = argument<int64_t>(launch, width - 2), to = argument<int64_t>(launch, 2 * width - 2);
  CHECK(rows == int(32 * launch->grid[0]) && argument<int>(launch, width - 3) == 32);
  if (is_cuda) {
    auto map = argument<SimTensorMap>(launch, 0);
    CHECK(map.box[0] == 32 && map.swizzle == 3 && int64_t(map.strides[0]) == 4 * from);
    CHECK(launch->shared_bytes >= 32 * 32 * sizeof(float));
  }
  float *source = floats(launch, argument<void *>(launch, 0), (rows - 1) * from + 32);
  float *target = floats(launch, argument<void *>(launch, width), (rows - 1) * to + 32);
  for (int i = 0; i < 32 * rows; ++i) target[i / 32 * to + i % 32] = 2 * source[i / 32 * from + i % 32];
  return 0;
}

static int double_rows(const SimLaunch *launch) {
  CHECK(!is_cuda || launch->memory(argument<void *>(launch, 2), 128 * launch->grid[0]));
  int count = 32 * argument<int>(launch, 1);
  float *x = floats(launch, argument<void *>(launch, 0), count);
  for (int i = 0; i < count; ++i) x[i] *= 2;
  return 0;
}

static void define_bodies() {
  const Sim *sim = sim_open(getenv(is_cuda ? "TENON_CUDA_LIBRARY" : "TENON_HIP_LIBRARY"));
  auto define = [&](const char *name, const char *signature, SimKernel body) {
    if (sim) sim->define_kernel(name, signature, body);
    else hsa_define_kernel(name, signature, body);
  };
  define("scale", "ppfipp", scale);
  define("double_tiles", is_cuda ? "tiilltiillpp" : "pllllbbiillpllllbbiillpp", double_tiles);
  define("double_rows", "pipp", double_rows);
}

static Tensor ramp(const tenon::Stream &stream, int64_t rows, int64_t columns) {
  Tensor host = Tensor::empty({rows, columns}, FLOAT32), x = stream.empty({rows, columns}, FLOAT32);
  std::iota(host.data<float>(), host.data<float>() + rows * columns, 0.0f);
  stream.copy(host, x);
  stream.synchronize();
  return x;
}

static float last_of(const tenon::Stream &stream, const Tensor &x) {
  Tensor host = Tensor::empty({x->shape[0], x->shape[1]}, FLOAT32);
  stream.copy(x, host);
  stream.synchronize();
  return host.data<float>()[host.size() - 1];
}

static void check_kernels(const std::string &folder, bool has_ir) {
  auto stream = tenon::Stream::create(GPU);
  Tensor x = ramp(stream, 64, 32), y = ramp(stream, 64, 32);
  auto programs = [](TensorView, TensorView, double, int count) { return (count + 255) / 256; };
  std::string image = folder + (is_cuda ? "/scale.cubin" : "/scale.hsaco");
  Function scale = TritonKernel::load(GPU, image).bind(Function::of(programs));
  stream.call(scale, x, y, 0.5, 2048);
  CHECK(last_of(stream, y) == 1023.5);
  CHECK_THROWS(stream.call(scale, x, y, 0.5, 2048, 256), "TypeError", "takes 4 arguments");
  const bool knows_types = has_ir || is_cuda;  // A cubin holds its PTX.
  if (knows_types) {
    stream.call(scale, x, y, 3, 2048);
    CHECK(last_of(stream, y) == 3 * 2047);
  }
  if (has_ir) {
    Tensor ints = stream.empty({2048}, tenon::dtype_of<int32_t>());
    CHECK_THROWS(stream.call(scale, x, ints, 1, 2048), "TypeError", "compiled for f32, not int32");
    CHECK_THROWS(stream.call(scale, x.slice(1, 1, 32), y, 1, 8), "ValueError", "multiple of 16");
  }

  Function double_rows = TritonKernel::load(GPU, folder + "/double_rows.json").bind(2);
  if (knows_types) CHECK_THROWS(stream.call(double_rows, x, 64.0), "TypeError", "must be int32");
  CHECK_THROWS(stream.call(double_rows, 0.5, 64), "TypeError", "must be pointer");
  stream.call(double_rows, x, 64);
  tenon::Capture capture(stream);
  stream.call(double_rows, x, 64);
  tenon::Graph graph = capture.end();
  graph.launch(stream);
  graph.launch(stream);
  CHECK(last_of(stream, x) == 8 * 2047);

  if (!has_ir && !is_cuda) return;  // Only the IR says which parameters make up a descriptor.
  Function double_tiles = TritonKernel::load(GPU, folder + "/double_tiles.json").bind(2);
  Tensor wide = ramp(stream, 64, 96);
  stream.call(double_tiles, wide.slice(1, 64, 96), y);
  CHECK(last_of(stream, y) == 2 * (64 * 96 - 1));
  CHECK_THROWS(stream.call(double_tiles, wide.slice(1, 1, 33), y), "ValueError", "16 bytes");
  CHECK_THROWS(stream.call(double_tiles, y.reshape({2048}), y), "ValueError", "1 axes");
  Tensor bytes = stream.empty({64, 32}, tenon::dtype_of<int8_t>());
  CHECK_THROWS(stream.call(double_tiles, bytes, y), "TypeError", has_ir ? "f32" : "32 bits");
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  const std::string folder = argv[1];
  define_bodies();
  check_kernels(folder, true);
  check_kernels(folder + "/no ttir", true);
  check_kernels(folder + "/no IR", false);
  CHECK_THROWS(TritonKernel::load({kDLCPU, 0}, folder + "/scale.json"), "ValueError", "compiled for");
  CHECK_THROWS(TritonKernel::load(GPU, folder + "/absent.cubin"), "RuntimeError", "absent.cubin");
  if (is_cuda) {
    CHECK_THROWS(TritonKernel::load(GPU, folder + "/extra_axis.json"), "ValueError",
                 "a descriptor that does not fit its image");
  }
}

// Kernels from C++: their parameters and names, and the functions that are made of them.
#include <tenon/tenon.hpp>

#include "check.h"
#include "sim.h"
#include "wrapper/throws.h"

using tenon::Function;
using tenon::Image;
using tenon::Stream;
using tenon::Tensor;
using tenon::TensorView;

static const Sim *sim = sim_open(getenv(getenv("TENON_CUDA_LIBRARY") ? "TENON_CUDA_LIBRARY"
                                                                     : "TENON_HIP_LIBRARY"));
static const DLDevice GPU = {DLDeviceType(sim->device_type), 0};
static const DLDataType FLOAT32 = tenon::dtype_of<float>();
static SimLaunch latest;

// y[i] = a * x[i], with a thread for each.
static int scale(const SimLaunch *launch) {
  latest = *launch;
  int n = std::min<int>(*(int *)launch->args[3], launch->grid[0] * launch->block[0]);
  auto *x = static_cast<float *>(launch->memory(*(void **)launch->args[0], n * sizeof(float)));
  auto *y = static_cast<float *>(launch->memory(*(void **)launch->args[1], n * sizeof(float)));
  for (int i = 0; x && y && i < n; ++i) y[i] = *(float *)launch->args[2] * x[i];
  return 0;
}

static tenon::Kernel define(const char *name, const char *letters, SimKernel body,
                            const char *parameters) {
  sim->define_kernel(name, letters, body);
  size_t size;
  char *code = static_cast<char *>(sim->image(name, true, &size));
  Image image = Image::load(GPU, {code, size});
  free(code);
  return image.kernel(name, parameters);
}

static tenon::Kernel scale_kernel() {
  return define("scale", "ppfi", scale, "pointer, pointer, float32, int32");
}

static Tensor filled(const Stream &stream, int64_t count, float value) {
  Tensor x = stream.empty({count}, FLOAT32);
  stream.fill(x, value);
  return x;
}

static float last_of(const Stream &stream, const Tensor &x) {
  Tensor host = Tensor::empty({x->shape[0]}, FLOAT32);
  stream.copy(x, host);
  stream.synchronize();
  return host.data<float>()[x->shape[0] - 1];
}

static void an_image_that_is_only_launched_is_unloaded() {
  Stream stream = Stream::create(GPU);
  Tensor x = filled(stream, 8, 1);
  scale_kernel().launch(stream, {{2, 3}, 4, 16}, x, x, 5, 8);
  CHECK(last_of(stream, x) == 5 && latest.grid[1] == 3 && latest.shared_bytes == 16);
  CHECK_THROWS(scale_kernel().launch(stream, {-1, 4}, x, x, 5, 8), "ValueError", "-1 is no size");
  tenon::release_cache(GPU);
  CHECK(sim->counters().modules == 0);
}

static void a_bound_kernel_is_called_captured_and_outlived_by_its_work() {
  Stream stream = Stream::create(GPU);
  Tensor x = filled(stream, 8, 1);
  stream.call(scale_kernel().bind({2, 4}), x, x, 2, 8);
  tenon::Capture capture(stream);
  stream.call(scale_kernel().bind({2, 4}), x, x, 3, 8);
  tenon::Graph graph = capture.end();
  graph.launch(stream);
  graph.launch(stream);
  CHECK(last_of(stream, x) == 18);

  Function function = scale_kernel().bind({2, 4});
  CHECK_THROWS(function(x, x), "TypeError", "`scale` takes 4 arguments");
  CHECK_THROWS(function(x, Tensor::empty({8}, FLOAT32), 1, 8), "ValueError", "is on cpu");
  CHECK_THROWS((void)scale_kernel().bind({1, 0}), "ValueError", "no threads");
}

static void a_bound_kernel_is_declared_and_staged_with_a_grid_of_its_arguments() {
  Function blocks = Function::of([](TensorView, TensorView, float, int n) { return (n + 3) / 4; });
  Function declared = scale_kernel().bind({1, 4}, blocks).declare(
      "x: float32[n], out y: float32[n], a: float, n: int");
  Stream stream = Stream::create(GPU);
  Tensor x = Tensor::empty({10}, FLOAT32), y = Tensor::empty({10}, FLOAT32);
  std::fill_n(x.data<float>(), 10, 1.5f);
  stream.call_staged(declared, x, y, 4, 10);
  CHECK(y.data<float>()[9] == 6 && latest.grid[0] == 3);
  Tensor small = filled(stream, 8, 1);
  CHECK_THROWS(stream.call(declared, small, small, 1, 9), "ValueError", "scale");

  auto with_grid = [&](auto grid) {
    auto give = [=](TensorView, TensorView, float, int) { return grid; };
    stream.call(scale_kernel().bind({}, Function::of(give)), small, small, 1, 8);
    stream.synchronize();
  };
  with_grid(std::vector{1, 2, 3});
  CHECK(latest.grid[2] == 3);
  CHECK_THROWS(with_grid(std::vector{1, 2, 3, 4}), "ValueError", "not 1 to 3 sizes");
  CHECK_THROWS(with_grid(0.5), "TypeError", "a grid is an int");
}

static void halves_and_structs_arrive() {
  struct Pair {
    int32_t count;
    float scale;
  };
  static uint16_t half, brain;
  static Pair pair;
  auto receive = [](const SimLaunch *launch) {
    half = *(uint16_t *)launch->args[0];
    brain = *(uint16_t *)launch->args[1];
    pair = *(Pair *)launch->args[2];
    return 0;
  };
  Stream stream = Stream::create(GPU);
  define("receive", "hhl", receive, "float16, bfloat16, bytes8")
      .launch(stream, {}, 1.5, -2, tenon::bytes_of(Pair{3, 0.5}));
  stream.synchronize();
  CHECK(half == 0x3e00 && brain == 0xc000 && pair.count == 3 && pair.scale == 0.5);
}

static void a_tensor_map_is_made_of_its_tensor() {
  static SimTensorMap map;
  auto kernel = [](const char *parameters) {
    auto receive = [](const SimLaunch *launch) {
      map = *(SimTensorMap *)launch->args[0];
      return 0;
    };
    return define("mapped", "t", receive, parameters);
  };
  Stream stream = Stream::create(GPU);
  kernel("tensor_map(box=8x16 steps=2x1 swizzle=64 fill=nan)")
      .launch(stream, {}, stream.empty({32, 64}, FLOAT32));
  stream.synchronize();
  CHECK(map.rank == 2 && map.sizes[0] == 64 && map.sizes[1] == 32 && map.strides[0] == 256);
  CHECK(map.box[0] == 16 && map.box[1] == 8 && map.steps[1] == 2);
  CHECK(map.type == 7 && map.swizzle == 2 && map.fill == 1);

  Tensor images = stream.empty({4, 32, 16}, FLOAT32);
  stream.call(kernel("tensor_map(pixels=32 channels=8 lower=-1 upper=-2)").bind({}), images);
  stream.synchronize();
  CHECK(map.im2col && map.address == images->data && map.upper[0] == -2 && map.box[1] == 32);

  CHECK_THROWS(kernel("tensor_map(box=8 swizzle=7)"), "ValueError", "`swizzle=7` is no option");
  CHECK_THROWS(kernel("tensor_map()"), "ValueError", "box=AxB");
  auto flat = kernel("tensor_map(box=8x16)");
  CHECK_THROWS(flat.launch(stream, {}, images), "ValueError", "2 sizes, for a tensor of 3 axes");
  CHECK_THROWS(flat.launch(stream, {}, 1), "TypeError", "must be a tensor");
}

static void ptx_is_read_as_people_save_it() {
  const char *ptx = "\xef\xbb\xbf.version 7.0\r\n.target sm_80\r\n// No .entry here(\r\n"
                    ".visible .entry _Z4fillIfEvPT_(\r\n.param .u64 x\r\n)\r\n{\r\n}\r\n"
                    ".visible .entry _ZN2ns1fEi(.param .u32 x) {}\r\n"
                    ".visible .entry _ZN2ns1fE1S(.param .align 4 .b8 x[12]) {}\r\n";
  Image image = Image::load(GPU, ptx);
  image.kernel("fill<float>", "pointer");
  image.kernel("ns::f( int )", "int32");
  image.kernel("ns::f(S)", "bytes12");
  CHECK_THROWS(image.kernel("ns::f(S)", "bytes8"), "ValueError", "parameters of [12] bytes");
  CHECK_THROWS(image.kernel("ns::f", ""), "RuntimeError", "choose among `ns::f(S)`, `ns::f(int)`");
  CHECK_THROWS(image.kernel("fill", ""), "RuntimeError", "the image has `fill<float>(float*)`");
}

int main() {
  an_image_that_is_only_launched_is_unloaded();
  a_bound_kernel_is_called_captured_and_outlived_by_its_work();
  a_bound_kernel_is_declared_and_staged_with_a_grid_of_its_arguments();
  halves_and_structs_arrive();
  if (GPU.device_type == kDLCUDA) {
    a_tensor_map_is_made_of_its_tensor();
    ptx_is_read_as_people_save_it();
  }
}

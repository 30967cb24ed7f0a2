// Embedded kernels launch as a library's host code asks.
#include "../backend.h"
#include "embedded.h"

using tenon::Function;
using tenon::Module;
using tenon::Stream;
using tenon::Tensor;

static SimLaunch latest;
static int runs;

static int record(const SimLaunch *launch) { return latest = *launch, ++runs, 0; }

// x[0] += a + b + c + d
static int add(const SimLaunch *launch) {
  void **args = launch->args;
  auto *x = static_cast<float *>(launch->memory(*(void **)args[0], sizeof(float)));
  if (x) *x += *(int32_t *)args[1] + *(int64_t *)args[2] + *(float *)args[3] + *(double *)args[4];
  return record(launch);
}

static const Embedded ADD = {"add", {HANDLE, INT32, INT64, FLOAT32, FLOAT64}, {"blockIdx.x"}};

static bool are(const unsigned (&sizes)[3], unsigned x, unsigned y, unsigned z) {
  return sizes[0] == x && sizes[1] == y && sizes[2] == z;
}

static float &first_of(const Tensor &x) { return *static_cast<float *>(sim->peek(x->data, 4)); }

// What a compiler would emit around the kernel.
static Function host_code(const Module &library) {
  return Function::of([set_device = library["__tvm_set_device"], add = library["add"]](Tensor x) {
    set_device(int(x->device.device_type), x->device.device_id);
    add(x->data, -1, int64_t{1} << 20, 0.5, 2, 3);
  });
}

static const float ADDED = (1 << 20) + 1.5;

static void each_device_runs_on_its_own_stream() {
  Function host = host_code(load_payload(payload_of(ADD)));
  for (int id : {1, 0, 1}) {
    Stream stream = Stream::create(gpu(id));
    Tensor x = empty_on(gpu(id), 1);
    first_of(x) = 0;
    stream.call(host, x);
    CHECK(first_of(x) == 0);
    stream.synchronize();
    CHECK(first_of(x) == ADDED && latest.device == id && are(latest.grid, 3, 1, 1));
  }
  // With no stream set it uses the default one, and leaves the thread's device as it was.
  Tensor x = empty_on(gpu(1), 1);
  first_of(x) = 0;
  sim->set_current(0, true);
  host(x);
  CHECK(sim->current_device() == 0);
  sim->drain();
  CHECK(first_of(x) == ADDED);
}

static void the_first_launch_may_be_captured() {
  Stream stream = Stream::create(gpu(0));
  Tensor x = empty_on(gpu(0), 1);
  first_of(x) = 0;
  tenon::Capture capture(stream);
  stream.call(host_code(load_payload(payload_of(ADD))), x);
  tenon::Graph graph = capture.end();
  graph.launch(stream), graph.launch(stream), stream.synchronize();
  CHECK(first_of(x) == 2 * ADDED);

  // The same in the host's own capture.
  void *native = sim->stream_create(0, false), *before;
  CHECK_OK(TVMFFIEnvSetStream(sim->device_type, 0, native, &before));
  CHECK(!sim->capture_begin(native, SIM_GLOBAL));
  host_code(load_payload(payload_of(ADD)))(x);
  CHECK(!sim->capture_end(native, 2) && first_of(x) == 4 * ADDED);
  CHECK_OK(TVMFFIEnvSetStream(sim->device_type, 0, before, nullptr));
  sim->stream_destroy(native);
}

static void launch_with(std::vector<std::string> tags, std::vector<tenon::Any> sizes) {
  Module library = load_payload(payload_of({"record", {}, tags}));
  library["__tvm_set_device"](sim->device_type, 0);
  library["record"].apply(sizes);
  sim->drain();
}

static void tags_shape_the_launch() {
  SimAttribute most = is_cuda ? SIM_SHARED_PER_BLOCK_OPT_IN : SIM_SHARED_PER_BLOCK;
  int shared = sim->devices[0].attributes[most];
  launch_with({"threadIdx.z", "blockIdx.y", "threadIdx.x", "blockIdx.z", "threadIdx.y",
               "tirx.use_dyn_shared_memory"},
              {2, 3, 4, 5, 6, shared});
  CHECK(are(latest.grid, 1, 3, 5) && are(latest.block, 4, 6, 2));
  CHECK(int(latest.shared_bytes) == shared && !latest.cooperative && !latest.programmatic);

  int before = runs;
  launch_with({"blockIdx.x"}, {0});
  CHECK(runs == before);
  CHECK_THROWS(launch_with({"blockIdx.x"}, {-1}), "ValueError", "`record`: -1 is no size");
  CHECK_THROWS(launch_with({"blockIdx.x"}, {}), "TypeError", "takes 1 arguments, but got 0");
  CHECK_THROWS(launch_with({"threadIdx.x"}, {1 << 20}), nullptr, "cannot launch kernel `record`");
  CHECK_THROWS(load_payload(payload_of(ADD))["add"](nullptr, 1.5, 0, 0, 0, 1), "TypeError",
               "argument 1 must be an int, not float");
  if (!is_cuda) return;

  launch_with({"blockIdx.x", "tirx.use_cooperative_launch", "threadIdx.x"}, {2, 32});
  CHECK(latest.cooperative && are(latest.block, 32, 1, 1));
  launch_with({"tirx.use_programtic_dependent_launch"}, {});
  CHECK(latest.programmatic);
  launch_with({"blockIdx.x", "blockIdx.y", "tir.cluster_dim_x", "tir.cluster_dim_y"}, {8, 4, 4, 4});
  CHECK(are(latest.cluster, 4, 4, 1));
  launch_with({"blockIdx.x", "clusterCtaIdx.x", "preferredClusterCtaIdx.x"}, {8, 2, 4});
  CHECK(are(latest.cluster, 2, 1, 1) && are(latest.preferred_cluster, 4, 1, 1));
  std::vector<std::string> required = {"blockIdx.x", "clusterCtaIdx.x", "threadIdx.x",
                                       "tirx.use_required_block_dimension"};
  launch_with(required, {6, 2, 128});
  CHECK(are(latest.grid, 3, 1, 1) && are(latest.block, 1, 1, 1) && are(latest.cluster, 0, 0, 0));
  CHECK_THROWS(launch_with(required, {5, 2, 128}), "ValueError", "not made of clusters");
}

static void fields_shape_the_launch() {
  auto launch = [](Embedded kernel, std::vector<tenon::Any> values) {
    Module library = load_payload(payload_of(kernel));
    library["__tvm_set_device"](sim->device_type, 0);
    library["record"].apply(values);
    sim->drain();
  };
  launch({"record", {}, {}, {},
          {"grid.y", "block.x", "cluster.y", "dynamic_smem_bytes", "cooperative",
           "programmatic_stream_serialization", "priority", "access_policy_window.hit_ratio"}},
         {6, 64, 2, 128, false, true, -1, 0.5});
  CHECK(are(latest.grid, 1, 6, 1) && are(latest.block, 64, 1, 1) && are(latest.cluster, 1, 2, 1));
  CHECK(latest.shared_bytes == 128 && !latest.cooperative && latest.programmatic);
  launch({"record", {}, {}, {}, {"grid.x", "block.x", "cluster.x"}, true}, {6, 128, 2});
  CHECK(are(latest.grid, 3, 1, 1) && are(latest.block, 1, 1, 1));
}

// TileLang records a bool as an int32, and its kernel takes one byte.
static void an_integer_has_the_width_that_the_kernel_takes() {
  static uint16_t flag, half;
  sim->define_kernel("narrow", "bh", [](const SimLaunch *launch) {
    flag = *static_cast<uint8_t *>(launch->args[0]);
    half = *static_cast<uint16_t *>(launch->args[1]);
    return 0;
  });
  load_payload(payload_of({"narrow", {INT32, {kDLFloat, 16, 1}}, {}}))["narrow"](true, 1.5);
  sim->drain();
  CHECK(flag == 1 && half == 0x3e00);
  if (!is_cuda) return;
  CHECK_THROWS(load_payload(payload_of({"narrow", {INT32}, {}}))["narrow"](1), "ValueError",
               "has parameters of [1, 2] bytes");
}

// The simulator has no kernel with this many.
static void a_long_list_is_packed_to_its_end() {
  std::vector<tenon::Any> args(69, 1);
  args.push_back("text");
  Function many = load_payload(payload_of({"many", std::vector(70, INT32), {}}))["many"];
  CHECK_THROWS(many.apply(args), "TypeError", "argument 69 must be an int");
}

static void ptx_needs_no_final_nul() {
  size_t size;
  void *text = sim->image("record", false, &size);
  std::string ptx(static_cast<char *>(text), size);
  free(text);
  int before = runs;
  load_payload(payload_with({"record", {}, {}}, "ptx", ptx))["record"]();
  sim->drain();
  CHECK(runs == before + 1);
}

static SimTensorMap received;

static void tensor_maps_reach_the_kernel() {
  sim->define_kernel("mapped", "t", [](const SimLaunch *launch) {
    return received = *static_cast<SimTensorMap *>(launch->args[0]), 0;
  });
  Module tilelang = load_payload(payload_of({"mapped", {GRID_CONSTANT}, {}}));
  Module tvm = load_payload(payload_of({"mapped", {HANDLE}, {}, {1}}));
  Tensor x = empty_on(gpu(0), 64 * 32);
  // Not aligned as the driver needs.
  alignas(64) char storage[136];
  void *map = storage + 8;
  auto run = [&](const Module &library) { library["mapped"](map), sim->drain(); };
  tvm["__tvm_set_device"](int(kDLCUDA), 0);

  Function tiled = tilelang["__tvm_tensormap_create_tiled"];
  tiled(map, 7, 2, x->data, 64, 32, 4, 256, 16, 8, 1, 2, 0, 2, 1, 0);
  run(tilelang);
  CHECK(received.address == x->data && received.type == 7 && received.rank == 2);
  CHECK(received.sizes[1] == 32 && received.strides[0] == 256 && received.box[0] == 16);
  CHECK(received.steps[1] == 2 && received.swizzle == 2 && received.promotion == 1);

  for (int forced : {-1, 11}) {
    tvm["runtime.cuTensorMapEncodeTiled"](map, FLOAT32, 2, x->data, 64, 32, 256, 8, 4, 1, 1, 0, 0,
                                          0, 1, forced);
    run(tvm);
    CHECK(received.type == (forced < 0 ? 7 : 11) && received.box[1] == 4 && received.fill == 1);
  }

  tilelang["__tvm_tensormap_create_im2col"](map, 7, 3, x->data, 16, 32, 4, 4, 64, 2048, 1, 1, 1, -1,
                                            -2, 32, 8, 0, 0, 0, 0);
  run(tilelang);
  CHECK(received.im2col && received.lower[0] == -1 && received.upper[0] == -2);
  CHECK(received.box[0] == 8 && received.box[1] == 32 && received.strides[1] == 2048);

  CHECK_THROWS(tiled(map, 7, 6, x->data), "ValueError", "tensor map: its rank is 6");
  CHECK_THROWS(tiled(map, 7, 1, x->data, 64), "TypeError", "too few arguments");
  CHECK_THROWS(tiled(map, 7, 2, x->data, 64, 32, 4, 250, 16, 8, 1, 1, 0, 0, 0, 0), "RuntimeError",
               "strides: [250");
}

static void host_memory_is_mapped_only_if_pinned() {
  Module library = load_payload(payload_of(ADD));
  CHECK(library["tl.cuda.current_device"]().as<int>() == 0);
  void *pinned = sim->allocate(0, 64, SIM_PINNED_MEMORY), *pageable = &pinned;
  CHECK(library["tl.cuda.get_host_mapped_pointer"](pinned).as<void *>() == pinned);
  CHECK_THROWS(library["tl.cuda.get_host_mapped_pointer"](pageable), "ValueError", "pinned");
  sim->release(pinned);
}

static void workspaces_outlast_their_return() {
  load_defaults(nullptr);
  Module library = load_payload(payload_of(ADD));
  Function host = Function::of([set_device = library["__tvm_set_device"], add = library["add"]] {
    void *scratch = allocate(sim->device_type, 1, 1000, kDLFloat, 32);
    CHECK(scratch);
    set_device(sim->device_type, 1);
    add(scratch, 0, 0, 0, 0, 1);
    CHECK_OK(release(sim->device_type, 1, scratch));
    CHECK_FAILS(release(sim->device_type, 1, scratch), "RuntimeError", "no workspace");
  });
  Stream stream = Stream::create(gpu(1));
  int before = runs;
  int64_t waits = sim->counters().syncs;
  for (int call = 0; call < 20; ++call) stream.call(host);
  CHECK(sim->counters().syncs == waits);
  tenon::Capture capture(stream);
  stream.call(host);
  tenon::Graph graph = capture.end();
  stream.synchronize();
  Function::global("tenon.DeviceReleaseCache")(gpu(1));
  graph.launch(stream), stream.synchronize();
  CHECK(runs == before + 21);
}

static void define_global(const std::string &name, const Function &function) {
  TVMFFIByteArray key = TenonByteArray(name.c_str());
  CHECK_OK(TVMFFIFunctionSetGlobal(&key, function.handle(), /*allow_override=*/0));
}

// Last, since nothing gives the names back.
static void a_runtime_that_comes_later_takes_over() {
  Function host = host_code(load_payload(payload_of(ADD)));
  Tensor x = empty_on(gpu(0), 1);
  static int loads, its_launches, its_device = -1;
  auto its_kernel = [](void *, const TVMFFIAny *, int32_t count, TVMFFIAny *) {
    return its_launches += count == 6, 0;
  };
  CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_its_add", (void *)+its_kernel));
  define_global("__tvm_set_device", Function::of([](int, int id) { its_device = id; }));
  define_global("ffi.Module.load_from_bytes." + KIND, Function::of([](std::string payload) {
    loads += payload == payload_of(ADD);
    return Function::global("ffi.SystemLib")("its_");
  }));
  int64_t launches = sim->counters().launches;
  host(x), host(x), sim->drain();
  CHECK(loads == 1 && its_launches == 2 && its_device == 0);
  CHECK(sim->counters().launches == launches);
  load_payload(payload_of(ADD));
  CHECK(loads == 2);
}

int main() {
  sim->define_kernel("add", "pilfd", add);
  sim->define_kernel("record", "", record);
  each_device_runs_on_its_own_stream();
  the_first_launch_may_be_captured();
  tags_shape_the_launch();
  an_integer_has_the_width_that_the_kernel_takes();
  a_long_list_is_packed_to_its_end();
  if (is_cuda) {
    fields_shape_the_launch();
    ptx_needs_no_final_nul();
    tensor_maps_reach_the_kernel();
    host_memory_is_mapped_only_if_pinned();
  }
  workspaces_outlast_their_return();
  a_runtime_that_comes_later_takes_over();
}

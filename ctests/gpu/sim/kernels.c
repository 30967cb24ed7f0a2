/* Images, modules and launches. */
#include <sys/mman.h>
#include <unistd.h>

#include "rules.h"

static SimLaunch seen;

static int set_bytes(const SimLaunch *launch) {
  int count = *(int *)launch->args[1];
  void *to = launch->memory(*(void **)launch->args[0], count);
  if (to) memset(to, *(char *)launch->args[2], count);
  seen = *launch;
  return 0;
}

static int fault(const SimLaunch *launch) { return launch->device == 0 ? 700 : 0; }

static int call_driver(const SimLaunch *launch) { return FREE(0) == 0 ? launch->device + 1 : 0; }

static Module module;
static char *image;

static Function load(const char *name, bool binary) {
  size_t size;
  Function function;
  sim->define_kernel("set_bytes", "pib", set_bytes);
  sim->define_kernel("fault", "", fault);
  sim->define_kernel("call_driver", "", call_driver);
  image = sim->image("set_bytes fault call_driver undefined", binary, &size);
  OK(API(ModuleLoadData)(&module, image));
  OK(API(ModuleGetFunction)(&function, module, name));
  return function;
}

static Address target;
static int count = 4;
static char value = 7;
static void *args[] = {&target, &count, &value};

static int launch(Function function, unsigned grid, unsigned block, unsigned shared, Stream s) {
  return LAUNCH(function, grid, 1, 1, block, 1, 1, shared, s, args, NULL);
}

TEST(a_kernel_runs_late_on_copies_of_its_arguments) {
  Stream stream = start();
  Function function = load("set_bytes", false);
  target = new_memory(4);
  OK(LAUNCH(function, 2, 3, 4, 5, 6, 7, 8, stream, args, NULL));
  value = 9;
  IS(byte_at(target), SIM_POISON);
  OK(SYNC(stream));
  IS(byte_at(target + 3), 7);
  TRUE(seen.grid[2] == 4 && seen.block[0] == 5 && seen.shared_bytes == 8);
  count = 5;
  OK(launch(function, 1, 1, 0, stream));
  CAUGHT(SYNC(stream), 0, "out of bounds");
  IS(API(ModuleGetFunction)(&function, module, "set"), 500);
  CAUGHT(API(ModuleGetFunction)(&function, module, "undefined"), 500, "not defined");
}

TEST(a_launch_is_checked) {
  Stream stream = start();
  Function function = load("set_bytes", true);
  target = new_memory(4);
  IS(launch(function, 0, 1, 0, stream), PICK(1, BAD_SHAPE));
  IS(launch(function, 1, 1025, 0, stream), 1);
  IS(LAUNCH(function, 1, 65536, 1, 1, 1, 1, 0, stream, args, NULL), PICK(1, BAD_SHAPE));
  IS(launch(function, 1u << 30, 4, 0, stream), PICK(0, BAD_SHAPE));
  CAUGHT(LAUNCH(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL), 1, "missing");
  CAUGHT(LAUNCH(function, 1, 1, 1, 1, 1, 1, 0, stream, args, args), 1, "extra");
  target = (Address)&count;
  CAUGHT(launch(function, 1, 1, 0, stream), 1, "pageable");
  use_device(1);
  CAUGHT(launch(function, 1, 1, 0, new_stream()), 400, "wrong device");
}

TEST(cuda_needs_the_shared_memory_opt_in) {
  Stream stream = start();
  Function function = load("set_bytes", false);
  int most = sim->devices[0].attributes[SIM_SHARED_PER_BLOCK_OPT_IN];
  OK(launch(function, 1, 1, 49152, stream));
  IS(launch(function, 1, 1, 49153, stream), PICK(1, 0));
  IS(API(FuncSetAttribute)(function, 8, most), HIP >= 7 ? 1 : 0);
  OK(launch(function, 1, 1, most, stream));
  IS(launch(function, 1, 1, most + 1, stream), 1);
  if (!HIP) IS(API(FuncSetAttribute)(function, 8, most + 1), 1);
}

TEST(a_module_must_outlive_its_launches_and_graphs) {
  Stream stream = start();
  Function function = load("set_bytes", false);
  target = new_memory(4);
  OK(API(StreamBeginCapture)(stream, 2));
  OK(launch(function, 1, 1, 0, stream));
  Executable graph = end_and_instantiate(stream);
  OK(launch(function, 1, 1, 0, stream));
  IS(sim->counters().modules, 1);
  CAUGHT(API(ModuleUnload)(module), 0, "work pending");
  IS(sim->counters().modules, 0);
  CAUGHT(SYNC(stream), 0, "unloaded module");
  CAUGHT(API(GraphLaunch)(graph, stream), 0, "unloaded module");
  CAUGHT(launch(function, 1, 1, 0, stream), 400, "stale");
}

/* A copy of `size` bytes that ends where readable memory does. */
static char *at_page_end(const char *bytes, size_t size) {
  size_t page = getpagesize();
  char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  OK(mprotect(pages + page, page, PROT_NONE));
  return memcpy(pages + page - size, bytes, size);
}

TEST(a_binary_image_must_be_whole_aligned_and_left_alone) {
  Stream stream = start();
  Function function = load("set_bytes", true);
  Module other;
  CAUGHT(API(ModuleLoadData)(&other, at_page_end(image, 128)), 200, "past its buffer");
  CAUGHT(API(ModuleLoadData)(&other, at_page_end(image, 127)), 200, "misaligned");
  IS(API(ModuleLoadData)(&other, "no image at all"), 200);
  image[18] ^= 1; /* the machine */
  IS(API(ModuleLoadData)(&other, image), 209);
  CAUGHT(launch(function, 1, 1, 0, stream), 200, "image changed");
}

TEST(a_kernels_fault_sticks) {
  Stream stream = start();
  Address address = new_memory(1), more;
  OK(launch(load("fault", false), 1, 1, 0, stream));
  OK(FILL(address, 1, 1, stream));
  IS(SYNC(stream), 700);
  IS(byte_at(address), SIM_POISON);
  IS(ALLOCATE(&more, 1), 700);
  IS(FREE(address), 700);
  IS(sim->counters().allocations, 0);
  sim->set("sticky", 0);
  OK(SYNC(stream));
}

TEST(work_on_a_stream_may_not_call_the_driver) {
  Stream stream = start();
  OK(launch(load("call_driver", false), 1, 1, 0, stream));
  CAUGHT(SYNC(stream), 0, "from a stream's work");
}

TEST(the_controls_play_a_host_and_its_kernel_library) {
  sim->define_kernel("set_bytes", "pib", set_bytes);
  void *stream = sim->stream_create(1, false);
  target = (Address)sim->allocate(1, 4, SIM_DEVICE_MEMORY);
  sim->set_current(0, true);
  CAUGHT(sim->launch("set_bytes", stream, args), 400, "wrong device");
  sim->set_current(1, true);
  OK(sim->capture_begin(stream, SIM_GLOBAL));
  OK(sim->launch("set_bytes", stream, args));
  OK(sim->capture_end(stream, 2));
  TRUE(byte_at(target) == 7 && sim->counters().launches == 2);
  OK(sim->capture_begin(stream, SIM_GLOBAL));
  sim->capture_invalidate(stream);
  IS(sim->capture_end(stream, 0), 901);
  OK(sim->stream_destroy(stream));
  sim->release((void *)target);
  IS(sim->calls(NULL) + sim->counters().allocations + sim->counters().graphs, 0);
}

#if !HIP

TEST(ptx_must_end_in_nul) {
  size_t size;
  char log[64], longer[256];
  use_device(0);
  char *text = sim->image("a", false, &size);
  OK(cuModuleLoadData(&module, at_page_end(text, size + 1)));
  CAUGHT(cuModuleLoadData(&module, at_page_end(text, size)), 200, "does not end in NUL");
  CAUGHT(cuModuleLoadData(&module, strcat(strcpy(longer, text), "\1")), 218, "does not end in NUL");
  CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)sizeof log};
  IS(cuModuleLoadDataEx(&module, strcat(strcpy(longer, text), "XXXX"), 2, names, values), 218);
  TRUE(strstr(log, "syntax error"));
  IS(cuModuleLoadData(&module, ".version 99.0\n"), 222);
}

TEST(clusters_must_divide_the_grid) {
  size_t offset, size;
  CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                               .value.clusterDim = {2, 1, 1}};
  CUlaunchConfig config = {4, 1, 1, 32, 1, 1, 0, start(), &cluster, 1};
  Function function = load("set_bytes", false);
  OK(cuFuncGetParamInfo(function, 2, &offset, &size));
  TRUE(offset == 12 && size == 1);
  IS(cuFuncGetParamInfo(function, 3, &offset, &size), 1);
  target = new_memory(4);
  OK(cuLaunchKernelEx(&config, function, args, NULL));
  OK(SYNC(config.hStream));
  IS(seen.cluster[0], 2);
  config.gridDimX = 3;
  IS(cuLaunchKernelEx(&config, function, args, NULL), 912);
  config.gridDimX = cluster.value.clusterDim.x = 16;
  IS(cuLaunchKernelEx(&config, function, args, NULL), 912);
  OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
  OK(cuLaunchKernelEx(&config, function, args, NULL));
  use_device(1);
  config.hStream = new_stream();
  IS(cuLaunchKernelEx(&config, load("set_bytes", false), args, NULL), 801);
}

static int encode(CUtensorMap *map, Address address, cuuint64_t stride, cuuint32_t box) {
  return cuTensorMapEncodeTiled(
      map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, (void *)address, (cuuint64_t[]){128, 4}, &stride,
      (cuuint32_t[]){box, 2}, (cuuint32_t[]){1, 1}, CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static int mark_last_row(const SimLaunch *launch) {
  const SimTensorMap *map = launch->args[1];
  char *row = launch->memory((char *)map->address + (map->sizes[1] - 1) * map->strides[0], 1);
  *row = *(char *)launch->args[2];
  return 0;
}

TEST(a_tensor_map_is_checked_and_passed_by_value) {
  _Alignas(128) CUtensorMap maps[2] = {0};
  Stream stream = start();
  target = new_memory(1024);
  IS(encode(maps, target + 8, 256, 64), 1);
  IS(encode(maps, target, 264, 64), 1);
  IS(encode(maps, target, 256, 4), 1);
  IS(encode(maps, target, 256, 128), 1);
  CAUGHT(encode((void *)((char *)maps + 8), target, 256, 64), 1, "misaligned");
  sim->define_kernel("mark_last_row", "itb", mark_last_row);
  void *with_map[] = {&count, maps, &value};
  CAUGHT(sim->launch("mark_last_row", stream, with_map), 1, "no tensor map");
  OK(encode(maps, target, 256, 64));
  OK(sim->launch("mark_last_row", stream, with_map));
  memset(maps, 0, sizeof maps);
  OK(SYNC(stream));
  IS(byte_at(target + 768), 7);
  use_device(1);
  IS(encode(maps, target, 256, 64), 801);
}

static int encode_im2col(CUtensorMap *map, int corner, unsigned pixels) {
  return cuTensorMapEncodeIm2col(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, (void *)target,
                                 (cuuint64_t[]){8, 2, 2, 1}, (cuuint64_t[]){16, 32, 64},
                                 (int[]){-1, corner}, (int[]){0, 0}, 8, pixels,
                                 (cuuint32_t[]){1, 1, 1, 1}, 0, 0, 0, 0);
}

TEST(an_im2col_map_has_limits_of_its_own) {
  _Alignas(128) CUtensorMap map;
  SimTensorMap written;
  use_device(0);
  target = new_memory(64);
  IS(encode_im2col(&map, -129, 4), 1);
  IS(encode_im2col(&map, -128, 1025), 1);
  OK(encode_im2col(&map, -128, 1024));
  memcpy(&written, &map, sizeof map);
  TRUE(written.im2col && written.lower[1] == -128 && written.box[1] == 1024);
}

#endif

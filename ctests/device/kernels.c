/* Kernel images and launches. */
#include <elf.h>

#include "device.h"

static int load(const void *data, size_t size) {
  Handle image = NULL;
  int status = TenonImageLoad(device.device_type, device.device_id, data, size, &image);
  RELEASE(image);
  return status;
}

static void damaged_images_never_reach_the_driver(void) {
  Elf64_Ehdr elf = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    .e_shoff = sizeof elf, .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 1};
  uint64_t fatbin[] = {0x00100001BA55ED50, 9, 0};
  char bundle[64] = "__CLANG_OFFLOAD_BUNDLE__\1";
  bundle[40] = 65;
  CHECK_FAILS(load(&elf, sizeof elf), "ValueError", "cut short");
  CHECK_FAILS(load(&elf, 20), "ValueError", "cut short");
  const char *foreign = "not an Ascend kernel", *cut = is_ascend ? foreign : "cut short";
  CHECK_FAILS(load(fatbin, sizeof fatbin), "ValueError", cut);
  CHECK_FAILS(load(bundle, sizeof bundle), "ValueError", cut);
  CHECK_FAILS(load("CCOB\2\0\0\0\377\0\0\0", 12), "ValueError", cut);
  CHECK_FAILS(load("CCOB\1\0\0\0", 8), "ValueError", is_ascend ? foreign : "--offload-compress");
  elf.e_ident[EI_CLASS] = ELFCLASS32;
  CHECK_FAILS(load(&elf, sizeof elf), "ValueError", "32-bit or big-endian");
  CHECK_FAILS(load("a\0b", 3), "ValueError", is_ascend ? foreign : "not PTX");
  CHECK_FAILS(load("", 0), "ValueError", "empty");
  CHECK_FAILS(load(NULL, 4), "ValueError", "NULL");
  CHECK_FAILS(load(AXPY_PTX, 200), is_ascend ? "ValueError" : "RuntimeError",
              is_gpu ? by_vendor("ModuleLoadData", "ModuleLoadData", foreign) : "kernel library");
  if (!sim) return;
  size_t size;
  char *whole = sim->image("axpy", true, &size);
  for (size_t end = SELFMAG; end < size; ++end) CHECK_FAILS(load(whole, end), "ValueError", "cut");
  CHECK_OK(load(whole, size));
  free(whole);
}

/* The CPU checks an image as CUDA does, and then says that it has no kernels. */
static void a_relocatable_cubin_s_sections_need_no_bytes(void) {
  if (is_gpu) return;
  struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[2];
  } cubin = {{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
              .e_machine = EM_CUDA, .e_shoff = sizeof(Elf64_Ehdr),
              .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 2},
             {{.sh_type = 0x70000007, .sh_size = 1 << 20},
              {.sh_type = 0x7000000a, .sh_size = 1 << 20}}};
  CHECK_FAILS(load(&cubin, sizeof cubin), "RuntimeError", "kernel library");
  cubin.sections[1].sh_type = SHT_PROGBITS;
  CHECK_FAILS(load(&cubin, sizeof cubin), "ValueError", "cut short");
}

static void a_kernel_runs_and_outlives_its_references(void) {
  Handle kernel = load_kernel(device), x = ramp(device, 1000, 0), y = ramp(device, 1000, 1), graph;
  Handle tail_x = view(x, 998, 1, DIMS(2), NULL), tail_y = view(y, 998, 1, DIMS(2), NULL);
  Handle nothing = empty(device, 0);
  CHECK_OK(launch_kernel(kernel, stream, nothing, nothing, 1));
  CHECK_OK(launch_kernel(kernel, stream, x, y, 2));
  CHECK(holds(y, 1, 3));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(launch_kernel(kernel, stream, tail_x, tail_y, -3));
  RELEASE(kernel, x, tail_x);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  RELEASE(graph);
  CHECK(holds(tail_y, 1, 0));
  RELEASE(y, tail_y, nothing);
}

/* What a function of a kernel library does: all that it has is the environment's stream. */
PACKED(launch_on_the_environment) {
  Handle on, kernel = load_kernel(device);
  CHECK_OK(TenonStreamWrap(device.device_type, device.device_id, environment(), NULL, NULL, &on));
  int status = launch_kernel(kernel, on, args[0].v_obj, args[0].v_obj, 1);
  RELEASE(on, kernel);
  return status;
}

static void a_function_launches_through_the_stream_that_it_sees(void) {
  Handle x = ramp(device, 8, 0), graph;
  CHECK_OK(call_packed(stream, launch_on_the_environment, ARGS(OBJECT(x))));
  CHECK(!sim || sim->counters().pending_work == 1);
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(call_packed(stream, launch_on_the_environment, ARGS(OBJECT(x))));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(x, 0, 4));
  RELEASE(x, graph);
}

static void bad_launches_are_refused(void) {
  Handle image = load_image(device), kernel = load_kernel(device), none;
  Handle x = ramp(device, 4, 0), host = ramp(HOST, 4, 0), on_host = new_stream(HOST);
  TenonLaunchConfig one = {.grid = {1, 1, 1}, .block = {1, 1, 1}}, config = one;
  TVMFFIAny tensor = OBJECT(x), unit = TenonAnyInt(1);
  CHECK_FAILS(TenonImageGetKernel(image, "absent", "", &none), "RuntimeError", "`absent`");
  CHECK_FAILS(TenonImageGetKernel(image, "axpy", "pointer,", &none), "ValueError", "no parameter");
  if (sim && device.device_type == kDLCUDA) {
    CHECK_FAILS(TenonImageGetKernel(image, "axpy", "pointer", &none), "ValueError", "[8, 8, 4, 4]");
  }
#define LAUNCH(...) TenonKernelLaunch(kernel, stream, &config, ARGS(__VA_ARGS__))
  CHECK_FAILS(LAUNCH(tensor), "TypeError", "takes 4 arguments, but got 1");
  CHECK_FAILS(LAUNCH(tensor, tensor, tensor, unit), "TypeError", "`axpy` must be float32");
  CHECK_FAILS(LAUNCH(tensor, tensor, unit, TenonAnyInt(1LL << 31)), "ValueError", "no int32");
  CHECK_FAILS(launch_kernel(kernel, stream, x, host, 1), "ValueError", "#1 of kernel `axpy` is on");
  CHECK_FAILS(launch_kernel(kernel, on_host, x, x, 1), "ValueError", "the kernel is on");
  config.block[1] = 0;
  CHECK_FAILS(LAUNCH(tensor, tensor, unit, unit), "ValueError", "no threads");
  config.block[1] = 1 << 20;
  CHECK_FAILS(LAUNCH(tensor, tensor, unit, unit), is_ascend ? "ValueError" : "RuntimeError",
              is_ascend ? "a block of [1, 1, 1]" : "LaunchKernel failed");
  config = one, config.num_attributes = 1;
  CHECK_FAILS(LAUNCH(tensor, tensor, unit, unit), "ValueError", "attributes");
  config.attributes = &(TenonLaunchAttribute){.kind = 99};
  CHECK_FAILS(LAUNCH(tensor, tensor, unit, unit), "ValueError", "99 is no kind");
  if (device.device_type == kDLROCM) {
    config = one, config.grid[0] = 1 << 26, config.block[0] = 64;
    CHECK_FAILS(LAUNCH(tensor, tensor, unit, unit), "ValueError", "2^32");
  }
  CHECK(holds(x, 0, 1));
  RELEASE(image, kernel, x, host, on_host);
}

static void shared_memory_is_opted_into_and_attributes_arrive(void) {
  Handle image = load_image(device), large, kernel, x = ramp(device, 4, 0);
  CHECK_OK(TenonImageGetKernel(image, "axpy", "pointer,pointer,float32,int32", &large));
  CHECK_OK(TenonImageGetKernel(image, "axpy", "pointer,pointer,bytes4,uint32", &kernel));
  TenonLaunchConfig config = {.grid = {2, 1, 1}, .block = {4, 1, 1}, .shared_bytes = 16};
  TenonLaunchConfig more = {.grid = {1, 1, 1}, .block = {4, 1, 1}, .shared_bytes = 60 << 10};
  TVMFFIAny tensor = OBJECT(x), four = TenonAnyInt(4);
  TVMFFIByteArray unit = {(char *)&(float){1}, sizeof(float)};
  for (int round = 0; round < 2; ++round) {
    CHECK_OK(TenonKernelLaunch(large, stream, &more, ARGS(tensor, tensor, TenonAnyInt(1), four)));
    CHECK_OK(LAUNCH(TenonAnyPointer(floats(x)), tensor, TenonAnyBytes(&unit), four));
  }
  CHECK(holds(x, 0, 16));
  CHECK_FAILS(LAUNCH(tensor, tensor, TenonAnyBytes(BYTES("abc")), four), "ValueError", "3 bytes");
  TenonLaunchAttribute attributes[] = {{kTenonLaunchCooperative, {1}},
                                       {kTenonLaunchCluster, {2, 1, 1}}};
  config.attributes = attributes, config.num_attributes = sim ? 2 : 1;
  int status = LAUNCH(tensor, tensor, TenonAnyBytes(&unit), four);
  if (device.device_type == kDLROCM) {
    CHECK_FAILS(status, "RuntimeError", "no launch attributes");
  } else {
    CHECK(!status && holds(x, 0, 32));
    CHECK(!sim || (latest_launch.cooperative && latest_launch.cluster[0] == 2));
  }
  RELEASE(image, large, kernel, x);
}

static uint64_t received_seed;
static double received_scale;

static int receive_wide(const SimLaunch *launch) {
  memcpy(&received_seed, launch->args[0], sizeof received_seed);
  memcpy(&received_scale, launch->args[1], sizeof received_scale);
  return 0;
}

static TVMFFIAny big_int(uint64_t low, uint64_t middle, uint64_t high) {
  uint64_t words[] = {low, middle, high};
  TVMFFIAny value = TenonAnyNone();
  CHECK_OK(TVMFFIBigIntFromByteArray(&(TVMFFIByteArray){(char *)words, sizeof words}, &value));
  return value;
}

/* C++ and Python pass the upper half of uint64 as a BigInt. */
static void big_integers_reach_the_parameters_that_hold_them(void) {
  size_t size;
  void *bytes = sim->image("wide", true, &size);
  Handle image, kernel, with_sign;
  sim->define_kernel("wide", "ld", receive_wide);
  CHECK_OK(TenonImageLoad(device.device_type, device.device_id, bytes, size, &image));
  CHECK_OK(TenonImageGetKernel(image, "wide", "uint64, float64", &kernel));
  CHECK_OK(TenonImageGetKernel(image, "wide", "int64, float64", &with_sign));
  TenonLaunchConfig config = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  TVMFFIAny largest = big_int(UINT64_MAX, 0, 0), negative = big_int(0, UINT64_MAX, UINT64_MAX);
  /* Just over half way between two doubles, by a bit in the lowest word. */
  TVMFFIAny huge = big_int(1, 1 << 11, 1);
  CHECK_OK(LAUNCH(largest, negative) || TenonStreamSynchronize(stream));
  CHECK(received_seed == UINT64_MAX && received_scale == -0x1p64);
  CHECK_OK(LAUNCH(largest, huge) || TenonStreamSynchronize(stream));
  CHECK(received_scale == 0x1.0000000000001p128);
  CHECK_FAILS(LAUNCH(negative, largest), "ValueError", "out of range for uint64");
  CHECK_FAILS(LAUNCH(huge, largest), "ValueError", "out of range for uint64");
  CHECK_FAILS(TenonKernelLaunch(with_sign, stream, &config, ARGS(largest, largest)), "ValueError",
              "out of range for int64");
  RELEASE(image, kernel, with_sign, largest.v_obj, negative.v_obj, huge.v_obj);
  free(bytes);
}

int main(void) {
  open_device();
  run(damaged_images_never_reach_the_driver);
  if (is_gpu) {
    run(a_relocatable_cubin_s_sections_need_no_bytes);
  run(a_kernel_runs_and_outlives_its_references);
    run(a_function_launches_through_the_stream_that_it_sees);
    run(bad_launches_are_refused);
    if (!is_ascend) run(shared_memory_is_opted_into_and_attributes_arrive);
    if (sim && !is_ascend) run(big_integers_reach_the_parameters_that_hold_them);
  }
  return close_device();
}

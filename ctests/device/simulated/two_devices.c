/* Work goes to its own device, whichever is current, and in few driver calls. */
#include "../random_views.h"

PACKED(switch_device) {
  CHECK(sim->current_device() == args[0].v_int64);
  return TenonDeviceSetCurrent(device.device_type, !args[0].v_int64);
}

static void the_current_device_comes_back(void) {
  Handle second = new_stream(numbered(1)), x = ramp(numbered(1), 8, 0), y = ramp(HOST, 8, 0);
  TVMFFIAny result = TenonAnyNone();
  for (int is_primary = 0; is_primary < 2; ++is_primary) {
    sim->set_current(0, is_primary);
    const void *before = sim->current_context();
    TVMFFIAny args[] = {OBJECT(x), OBJECT(y), TenonAnyFloat(1)};
    CHECK_OK(TenonStreamCallStaged(second, axpy, args, NULL, 3, &result));
    CHECK(latest_launch.device == 1 && sim->current_context() == before);
    CHECK_OK(call_packed(second, switch_device, ARGS(TenonAnyInt(1))));
    CHECK_OK(call_packed(stream, switch_device, ARGS(TenonAnyInt(0))));
    CHECK(sim->current_context() == before);
    CHECK_FAILS(TenonStreamCallStaged(stream, axpy, args, NULL, 3, &result), "ValueError",
                "argument #0 (ffi.Tensor): it is on");
  }
  int32_t current;
  CHECK_OK(TenonDeviceSetCurrent(device.device_type, 1));
  CHECK_OK(TenonDeviceGetCurrent(device.device_type, &current));
  CHECK(current == 1 && holds(y, 0, 3) && holds(x, 0, 1) && sim->current_device() == 1);
  sim->set_current(is_ascend ? 0 : -1, true);
  RELEASE(second, x, y);
}

static void handles_stay_with_their_device(void) {
  Handle second = new_stream(numbered(1)), kernel = load_kernel(numbered(1)), none, event;
  Handle x = ramp(numbered(1), 8, 0), y = empty(device, 8);
  if (!is_ascend) { /* ACL cannot tell whose a stream is */
    CHECK_FAILS(TenonStreamWrap(device.device_type, 0, native(second), NULL, NULL, &none),
                "ValueError", "another device");
  }
  CHECK_FAILS(launch_kernel(kernel, stream, x, x, 1), "ValueError", "the kernel is on");
  CHECK_FAILS(launch_kernel(kernel, second, x, y, 1), "ValueError", "argument #1");
  CHECK_OK(TenonEventCreate(device.device_type, 1, &event));
  CHECK_OK(launch_kernel(kernel, second, x, x, 1));
  CHECK_OK(TenonEventRecord(event, second));
  CHECK_OK(TenonStreamWaitEvent(stream, event));
  CHECK_OK(TenonStreamCopy(stream, x, y));
  CHECK(holds(y, 0, 2));
  CHECK_OK(TenonStreamFill(stream, x, &(float){5}, sizeof(float)));
  CHECK(holds(x, 5, 0));
  RELEASE(second, kernel, x, y, event);
}

static void properties_are_each_device_s_own(void) {
  static const char *keys[] = {
      "multiprocessors", "warp_size", "capability_major", "capability_minor",
      "max_threads_per_block", "max_threads_per_multiprocessor", "max_block_x", "max_block_y",
      "max_block_z", "max_grid_x", "max_grid_y", "max_grid_z", "shared_memory_per_block",
      "shared_memory_per_block_opt_in", "shared_memory_per_multiprocessor", "clock_khz",
      "memory_clock_khz", "l2_cache_bytes"};
  Handle properties;
  TVMFFIAny value, key;
  CHECK_OK(TenonDeviceProperties(device.device_type, 1, &properties));
  for (int i = 0; i < COUNT(keys); ++i) {
    if (is_ascend && i != SIM_MULTIPROCESSORS && i != SIM_L2_BYTES) continue;
    key = TenonAnyString(keys[i]);
    CHECK_OK(TenonMapGet(properties, &key, &value));
    /* HIP 6.2 reports no opt-in limit, so the plain one stands for it. */
    int is_unreported = i == SIM_SHARED_PER_BLOCK_OPT_IN && device.device_type == kDLROCM &&
                        strstr(getenv("TENON_HIP_LIBRARY"), "libsim_hip6");
    CHECK(value.v_int64 == sim->devices[1].attributes[is_unreported ? SIM_SHARED_PER_BLOCK : i]);
  }
  key = TenonAnyString("architecture");
  CHECK_OK(TenonMapGet(properties, &key, &value));
  CHECK_TEXT(&value, by_vendor("sm_86", "gfx90a", "Ascend910B3"));
  RELEASE(properties);
}

static void copies_cross_devices(void) {
  int rounds = scaled(40, 3);
  copy_random_views(stream, device, numbered(1), 0, rounds);
  copy_random_views(stream, numbered(1), device, 0, rounds);
  copy_random_views(stream, numbered(1), numbered(1), 0, rounds);
  copy_random_views(stream, HOST, numbered(1), 0, rounds);
  if (device.device_type == kDLCUDA) {
    copy_random_views(stream, (DLDevice){kDLCUDAManaged, 0}, device, 0, rounds);
    copy_random_views(stream, HOST, (DLDevice){kDLCUDAManaged, 0}, 0, rounds);
  }
  sim->set("refuse_pitches", 1);
  sim->set("pageable_blocks", 1);
  copy_random_views(stream, device, device, 0, rounds);
  sim->set("refuse_pitches", 0);
  sim->set("pageable_blocks", 0);
  CHECK(device.device_type != kDLROCM || !sim->peek_last_error());
}

enum { SIDE = 128 };

/* The driver's copies for one between a view of a square and a compact tensor. */
static int64_t copies_for(DLDevice to, int64_t first, int64_t *shape, int64_t *strides) {
  Handle source = empty(device, SIDE * SIDE), target = empty(to, SIDE * SIDE);
  Handle from = view(source, first, 2, shape, strides), compact = view(target, 0, 2, shape, NULL);
  int64_t before = sim->counters().copies;
  CHECK_OK(TenonStreamCopy(stream, from, compact));
  RELEASE(source, target, from, compact);
  return sim->counters().copies - before;
}

static void strided_copies_take_few_calls(void) {
  CHECK(copies_for(HOST, 0, DIMS(SIDE, SIDE), NULL) == 1);
  CHECK(copies_for(HOST, 0, DIMS(SIDE, 50), DIMS(SIDE, 1)) == 1);
  CHECK(copies_for(device, 0, DIMS(SIDE, SIDE / 2), DIMS(SIDE, 2)) == 1 + is_ascend);
  CHECK(copies_for(HOST, 0, DIMS(SIDE, SIDE), DIMS(1, SIDE)) == 1);
  CHECK(copies_for(HOST, 0, DIMS(SIDE, SIDE), DIMS(0, 1)) == 1);
  CHECK(copies_for(device, SIDE * SIDE - 1, DIMS(SIDE, SIDE), DIMS(-SIDE, -1)) == 2);
  CHECK(copies_for(numbered(1), 0, DIMS(SIDE, SIDE / 2), DIMS(SIDE, 2)) == 2);
  sim->set("refuse_pitches", 1);
  CHECK(copies_for(device, 0, DIMS(SIDE, SIDE / 2), DIMS(SIDE, 2)) == 2);
  sim->set("refuse_pitches", 0);
}

static void nothing_empty_reaches_the_driver(void) {
  int64_t before = sim->calls(NULL);
  Handle nothing = empty(device, 0), host = empty(HOST, 0);
  CHECK_OK(TenonStreamCopy(stream, host, nothing));
  CHECK_OK(TenonStreamFill(stream, nothing, &(float){0}, sizeof(float)));
  RELEASE(nothing, host);
  CHECK(sim->calls(NULL) == before);
}

int main(void) {
  open_device();
  run(the_current_device_comes_back);
  run(handles_stay_with_their_device);
  run(properties_are_each_device_s_own);
  run(copies_cross_devices);
  run(strided_copies_take_few_calls);
  run(nothing_empty_reaches_the_driver);
  return close_device();
}

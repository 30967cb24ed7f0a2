/* When memory is kept, reused and freed. */
#include "../device.h"

static void *latest_scratch;

PACKED(use_scratch) {
  Handle scratch;
  if (TVMFFIEnvTensorAlloc(TenonAnyGetTensor(&args[0]), &scratch)) return -1;
  CHECK_OK(launch_axpy(device, floats(scratch), floats(scratch), 0, describe(scratch)->shape[0]));
  latest_scratch = floats(scratch);
  RELEASE(scratch);
  return 0;
}

static void staged_calls_and_scratch_reuse_memory_with_no_wait_for_the_device(void) {
  Handle x = ramp(HOST, 100, 0), y = ramp(HOST, 100, 0), there = empty(device, 500);
  TVMFFIAny args[] = {OBJECT(x), OBJECT(y), TenonAnyFloat(1)}, result = TenonAnyNone();
  SimCounters before = sim->counters();
  for (int i = 0; i < 20; ++i) CHECK_OK(TenonStreamCallStaged(stream, axpy, args, 0, 3, &result));
  for (int i = 0; i < 20; ++i) CHECK_OK(call_packed(stream, use_scratch, ARGS(OBJECT(there))));
  SimCounters after = sim->counters();
  CHECK(after.allocations_made - before.allocations_made <= 3);
  /* ACL itself waits in each of the four copies of pageable memory. */
  CHECK(after.syncs - before.syncs == (is_ascend ? 100 : 20));
  CHECK(after.device_syncs == before.device_syncs && holds(y, 0, 21));
  RELEASE(x, y, there);
}

static void one_stream_s_scratch_is_not_another_s(void) {
  Handle other = new_stream(device), there = empty(device, 500);
  CHECK_OK(call_packed(stream, use_scratch, ARGS(OBJECT(there))));
  void *first = latest_scratch;
  CHECK_OK(call_packed(other, use_scratch, ARGS(OBJECT(there))));
  CHECK(latest_scratch != first);
  RELEASE(other, there);
}

static void work_that_tenon_cannot_see_ends_before_reuse(void) {
  void *consumer = sim->stream_create(0, false);
  Handle sum = ramp(device, 64, 0);
  CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, 0, 8 * 64 * sizeof(float)));
  SimCounters before = sim->counters();
  for (int round = 0; round < 40; ++round) {
    Handle temporary = ramp(device, 64, round);
    void *x = floats(temporary), *y = floats(sum);
    sim->set_current(0, true);
    CHECK_OK(sim->launch("axpy", consumer, (void *[]){&x, &y, &(float){1}, &(int){64}}));
    sim->set_current(-1, true);
    RELEASE(temporary);
  }
  SimCounters after = sim->counters();
  CHECK(after.device_syncs > before.device_syncs);
  CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, 0, 256 << 20));
  CHECK_OK(sim->stream_synchronize(consumer));
  CHECK(holds(sum, 39 * 20, 41));
  CHECK_OK(sim->stream_destroy(consumer));
  RELEASE(sum);
}

static void all_is_given_back_before_out_of_memory(void) {
  Handle none;
  DLTensor too_large = vector(device, NULL, DIMS(5000));
  sim->set("memory", 16384);
  for (int i = 0; i < 12; ++i) {
    Handle tensor = empty(device, i % 2 ? 4000 : 1000);
    CHECK_OK(TenonStreamFill(stream, tensor, &(float){1}, sizeof(float)));
    RELEASE(tensor);
  }
  const char *text = by_vendor("cuMemAlloc failed: out of memory (2)",
                               "hipMalloc failed: out of memory (2)",
                               "aclrtMalloc failed: ACL_ERROR_RT_MEMORY_ALLOCATION");
  CHECK_FAILS(TenonTensorEmpty(&too_large, &none), "MemoryError", text);
  CHECK(!sim->counters().allocations);
  CHECK(device.device_type != kDLROCM || !sim->peek_last_error());
  sim->set("memory", 0);
}

PACKED(empty_the_list) {
  TVMFFIAny first;
  CHECK_OK(TenonArrayGet(args[0].v_obj, 0, &first));
  CHECK_OK(launch_axpy(device, floats(first.v_obj), floats(first.v_obj), 1, 8));
  TenonAnyRelease(&first);
  return CALL(result, "ffi.ListClear", args[0]);
}

static void a_stream_keeps_tensors_inside_containers(void) {
  int released = 0;
  Handle x = ramp(device, 8, 0), given = alias(x, 0, &released);
  TVMFFIAny list;
  CHECK_OK(CALL(&list, "ffi.List", OBJECT(given)));
  RELEASE(given);
  CHECK_OK(call_packed(stream, empty_the_list, &list, 1));
  CHECK(!released && holds(x, 0, 2) && released);
  RELEASE(x, list.v_obj);
}

static void a_stream_that_is_never_waited_for_lets_go_too(void) {
  int released = 0;
  Handle x = ramp(device, 8, 0), y = ramp(device, 8, 0);
  int64_t syncs = sim->counters().syncs;
  for (int i = 1; i <= 300; ++i) {
    Handle given = alias(x, 0, &released);
    CHECK_OK(call_axpy(stream, given, y, 1));
    RELEASE(given);
    CHECK(i - released <= 64 && sim->counters().launches >= released);
  }
  CHECK(sim->counters().syncs == syncs && holds(y, 0, 301) && released == 300);
  RELEASE(x, y);
}

static void use_the_stream(void *calls) {
  ++*(int *)calls;
  RELEASE(ramp(device, 8, 0));
}

static void a_deleter_may_use_the_stream_that_lets_it_go(void) {
  int calls = 0;
  Handle x = ramp(device, 8, 0), given;
  CHECK_OK(TenonTensorWrap(describe(x), 0, &calls, use_the_stream, &given));
  CHECK_OK(call_axpy(stream, given, given, 1));
  RELEASE(given);
  CHECK(holds(x, 0, 2) && calls == 1);
  RELEASE(x);
}

PACKED(do_nothing) { return 0; }

static void few_large_tensors_wait_for_a_sweep(void) {
  int released = 0;
  DLTensor never_read = vector(device, &released, DIMS(1 << 28));
  for (int i = 1; i <= 40; ++i) {
    Handle given;
    CHECK_OK(TenonTensorWrap(&never_read, 0, &released, count_release, &given));
    CHECK_OK(call_packed(stream, do_nothing, ARGS(OBJECT(given))));
    RELEASE(given);
    sim->drain();
    CHECK(i - released <= 4);
  }
  CHECK_OK(TenonStreamSynchronize(stream));
  CHECK(released == 40);
}

int main(void) {
  open_device();
  run(staged_calls_and_scratch_reuse_memory_with_no_wait_for_the_device);
  run(one_stream_s_scratch_is_not_another_s);
  run(work_that_tenon_cannot_see_ends_before_reuse);
  run(all_is_given_back_before_out_of_memory);
  run(a_stream_keeps_tensors_inside_containers);
  run(a_stream_that_is_never_waited_for_lets_go_too);
  run(a_deleter_may_use_the_stream_that_lets_it_go);
  run(few_large_tensors_wait_for_a_sweep);
  return close_device();
}

/* What a serving loop asks of the driver: no wait, event or memory that it does not need. */
#include "../device.h"

enum { MIB = 1 << 20, FLOATS_A_MIB = MIB / sizeof(float) };

static int64_t events_made(void) {
  return sim->calls(by_vendor("cuEventCreate", "hipEventCreateWithFlags", "aclrtCreateEventExWithFlag"));
}

static int64_t stream_waits(void) {
  return sim->calls(by_vendor("cuStreamWaitEvent", "hipStreamWaitEvent", "aclrtStreamWaitEvent"));
}

/* Runs `round` until it has settled, and checks that it then needs nothing new. */
static void check_steady(void (*round)(Handle, Handle)) {
  Handle other = new_stream(device), sum = ramp(device, 64, 0);
  int64_t device_waits = sim->counters().device_syncs;
  for (int i = 0; i < 60; ++i) round(other, sum);
  int64_t events = events_made(), allocations = sim->counters().allocations_made;
  int64_t pinned_blocks = sim->counters().pinned_blocks;
  for (int i = 0; i < scaled(200, 10); ++i) round(other, sum);
  CHECK(events_made() == events && sim->counters().allocations_made == allocations);
  CHECK(sim->counters().pinned_blocks == pinned_blocks);
  CHECK(sim->counters().device_syncs == device_waits);
  RELEASE(other, sum);
}

static void upload_on_one_stream_and_use_on_another(Handle other, Handle sum) {
  Handle host = ramp(HOST, 64, 0), x;
  CHECK_OK(TenonStreamUpload(other, host, &x) || call_axpy(stream, x, sum, 0));
  CHECK_OK(TenonStreamSynchronize(stream));
  RELEASE(host, x);
}

static void take_a_pinned_buffer(Handle other, Handle sum) {
  Handle buffer = pinned(FLOATS_A_MIB), front = view(buffer, 0, 1, DIMS(64), NULL);
  CHECK_OK(TenonStreamCopy(other, sum, front) || TenonStreamSynchronize(other));
  RELEASE(buffer, front);
}

static void wrap_the_same_memory_anew(Handle other, Handle sum) {
  Handle x = alias(sum, 0, NULL), y = alias(sum, 0, NULL);
  CHECK_OK(call_axpy(other, x, y, 0));
  RELEASE(x, y);
}

static void *host_stream;

static void wrap_the_host_s_stream_anew(Handle other, Handle sum) {
  (void)other;
  Handle wrapped = wrap(host_stream), x = alias(sum, 0, NULL);
  CHECK_OK(call_axpy(wrapped, x, x, 0));
  RELEASE(wrapped, x);
}

static void a_steady_loop_makes_no_allocation_or_event(void) {
  CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, 0, 16 * MIB));
  check_steady(upload_on_one_stream_and_use_on_another);
  check_steady(take_a_pinned_buffer);
  check_steady(wrap_the_same_memory_anew);
  host_stream = sim->stream_create(0, false);
  check_steady(wrap_the_host_s_stream_anew);
  CHECK_OK(sim->stream_synchronize(host_stream) || sim->stream_destroy(host_stream));
}

static void a_pinned_buffer_that_tenon_never_saw_in_use_waits_for_the_device(void) {
  Handle first = pinned(8);
  float *address = floats(first);
  RELEASE(first);
  Handle second = pinned(8);
  CHECK(floats(second) != address);
  RELEASE(second);
}

static void readers_never_wait_for_readers(void) {
  Handle other = new_stream(device), weights = empty_on(stream, 64), declared;
  Handle outputs[] = {ramp(device, 64, 0), ramp(device, 64, 0)}, streams[] = {stream, other};
  CHECK_OK(TenonFunctionDeclare(axpy, "x: float32[n], inout y: float32[n], a: float", &declared));
  fill_with(stream, weights, 1);
  int64_t before = stream_waits();
  for (int i = 0; i < 40; ++i) {
    TVMFFIAny args[] = {OBJECT(weights), OBJECT(outputs[i % 2]), TenonAnyFloat(1)};
    CHECK_OK(call_on(streams[i % 2], declared, args, COUNT(args)));
  }
  CHECK(stream_waits() == before + 1);
  /* A write waits for them all. */
  fill_with(stream, weights, -1);
  CHECK_OK(TenonStreamSynchronize(stream));
  CHECK(holds(outputs[0], 20, 1) && holds(outputs[1], 20, 1));
  RELEASE(other, weights, declared, outputs[0], outputs[1]);
}

static void reading_a_host_tensor_waits_only_for_the_work_on_it(void) {
  Handle on_host = new_stream(HOST), x = ramp(device, 8, 0), used = pinned(8), unused = pinned(8);
  Handle claimed[2];
  CHECK_OK(TenonStreamCopy(stream, x, used));
  CHECK_OK(TenonStreamClaim(on_host, unused, &claimed[0]));
  CHECK(sim->counters().pending_work > 0);
  CHECK_OK(TenonStreamClaim(on_host, used, &claimed[1]));
  CHECK(floats(used)[7] == 7);
  RELEASE(on_host, x, used, unused, claimed[0], claimed[1]);
}

static void an_upload_waits_for_nothing_and_its_readers_only_for_it(void) {
  Handle other = new_stream(device), host = ramp(HOST, 8, 1), a = empty(device, 8), weights;
  CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, 0, 8 * MIB));
  RELEASE(empty(device, 8 * FLOATS_A_MIB));
  SimCounters before = sim->counters();
  CHECK_OK(TenonStreamUpload(other, host, &weights));
  CHECK(sim->counters().device_syncs == before.device_syncs);
  CHECK(sim->counters().syncs == before.syncs);
  for (int i = 0; i < 20; ++i) CHECK_OK(TenonStreamCopy(other, weights, a));
  CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, 0, 256 * MIB));
  CHECK(holds(weights, 1, 1) && sim->counters().pending_work >= 20);
  RELEASE(other, host, a, weights);
}

static void a_small_tensor_does_not_pin_a_large_segment(void) {
  RELEASE(empty_on(stream, 60 * FLOATS_A_MIB));
  Handle small = empty_on(stream, FLOATS_A_MIB / 2);
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, 0));
  CHECK(sim->counters().allocated_bytes <= MIB);
  RELEASE(small);
}

static void the_limit_holds_for_a_program_that_waits_only_for_events(void) {
  Handle event = new_event();
  CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, 0, 4 * MIB));
  for (int64_t size = 2; size <= 16; ++size) {
    RELEASE(empty_on(stream, size * FLOATS_A_MIB / 2));
    CHECK_OK(TenonEventRecord(event, stream) || TenonEventSynchronize(event));
  }
  /* The newest few are not yet known to be done. All of them would take 67 MiB. */
  CHECK(memory_size(device, "cached") <= 32 * MIB);
  CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, 0, 256 * MIB));
  RELEASE(event);
}

static void a_tensor_is_usable_after_the_host_has_captured_a_call_of_it(void) {
  void *theirs = sim->stream_create(0, false);
  Handle x = empty_on(stream, 8);
  TVMFFIAny result = TenonAnyNone();
  fill_with(stream, x, 1);
  CHECK_OK(TenonStreamSynchronize(stream) || sim->capture_begin(theirs, SIM_GLOBAL));
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, 0, theirs, NULL));
  CHECK_OK(TenonFunctionCallOrdered(axpy, ARGS(OBJECT(x), OBJECT(x), TenonAnyFloat(1)), &result));
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, 0, NULL, NULL) || sim->capture_end(theirs, 2));
  CHECK(holds(x, 4, 0));
  CHECK_OK(sim->stream_destroy(theirs));
  RELEASE(x);
}

static void tensors_that_grow_fit_one_at_a_time(void) {
  sim->set("memory", 8 * MIB);
  for (int64_t mebibytes = 2; mebibytes <= 8 - is_ascend; ++mebibytes) {
    RELEASE(empty_on(stream, mebibytes * FLOATS_A_MIB));
  }
  sim->set("memory", 0);
}

static void a_full_device_is_a_memory_error_and_a_dead_one_is_not(void) {
  DLTensor prototype = vector(numbered(1), NULL, DIMS(1LL << 38));
  Handle second = new_stream(numbered(1)), none;
  char expected[64];
  sprintf(expected, "%s:1 is out of memory: 10995116", by_vendor("cuda", "rocm", "ascend"));
  CHECK_FAILS(TenonStreamEmpty(second, &prototype, &none), "MemoryError", expected);
  CHECK_FAILS(TenonTensorEmpty(&prototype, &none), "MemoryError", "in use");
  sim->set("sticky", 700);
  CHECK_FAILS(TenonStreamEmpty(second, &prototype, &none), "RuntimeError", "failed");
  sim->set("sticky", 0);
  RELEASE(second);
}

static pthread_barrier_t start;

static void *allocate_each_size(void *unused) {
  for (int64_t count = 64; count <= 1 << 17; count *= 2) {
    pthread_barrier_wait(&start);
    RELEASE(empty(device, count));
  }
  return unused;
}

static void what_racing_threads_allocated_can_all_be_given_back(void) {
  CHECK_OK(pthread_barrier_init(&start, NULL, 4));
  for (int round = 0; round < scaled(30, 2); ++round) {
    run_threads(4, allocate_each_size);
    CHECK_OK(TenonDeviceReleaseCache(device.device_type, 0));
    CHECK(sim->counters().allocated_bytes == 0);
  }
}

int main(void) {
  open_device();
  run(a_pinned_buffer_that_tenon_never_saw_in_use_waits_for_the_device);
  run(readers_never_wait_for_readers);
  run(reading_a_host_tensor_waits_only_for_the_work_on_it);
  run(an_upload_waits_for_nothing_and_its_readers_only_for_it);
  run(a_small_tensor_does_not_pin_a_large_segment);
  run(the_limit_holds_for_a_program_that_waits_only_for_events);
  run(a_tensor_is_usable_after_the_host_has_captured_a_call_of_it);
  run(tensors_that_grow_fit_one_at_a_time);
  run(a_full_device_is_a_memory_error_and_a_dead_one_is_not);
  run(what_racing_threads_allocated_can_all_be_given_back);
  run(a_steady_loop_makes_no_allocation_or_event);
  return close_device();
}

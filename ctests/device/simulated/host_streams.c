/* Priorities, peer access, and the streams that a host brings. */
#include "../device.h"

static void a_priority_is_passed_on_and_clamped(void) {
  Handle urgent, most_urgent;
  CHECK_OK(TenonStreamCreateWithPriority(device.device_type, 0, -1, &urgent));
  CHECK_OK(TenonStreamCreateWithPriority(device.device_type, 0, INT32_MIN, &most_urgent));
  CHECK(sim->stream_priority(native(stream)) == 0 && sim->stream_priority(native(urgent)) == -1);
  CHECK(sim->stream_priority(native(most_urgent)) == (device.device_type == kDLCUDA ? -5 : -1));
  RELEASE(urgent, most_urgent);
}

static void releasing_a_wrapped_stream_does_not_wait(void) {
  void *theirs = sim->stream_create(0, false);
  Handle x = ramp(device, 8, 0), y = ramp(device, 8, 0), event = new_event(), made = NULL;
  int released = 0;
  SimCounters before = sim->counters();
  for (int round = 1; round <= 100; ++round) {
    Handle wrapped = wrap(theirs), given = alias(x, 0, &released);
    if (!made) fill_with(wrapped, made = empty_on(wrapped, 8), 0);
    CHECK_OK(call_axpy(wrapped, given, y, 1));
    CHECK_OK(call_axpy(wrapped, given, made, 2));
    CHECK_OK(TenonEventRecord(event, wrapped));
    RELEASE(given, wrapped);
    CHECK(round - released <= 8 && sim->counters().launches - before.launches >= 2 * released);
  }
  CHECK(sim->counters().syncs == before.syncs && released < 100);
  /* The host may now destroy its stream. */
  CHECK_OK(sim->stream_synchronize(theirs));
  CHECK_OK(sim->stream_destroy(theirs));
  CHECK_OK(TenonStreamWaitEvent(stream, event));
  CHECK(holds(y, 0, 101) && holds(made, 0, 200) && released == 100);
  RELEASE(x, y, event, made);
}

static void unless_a_copy_to_the_host_is_unfinished(void) {
  void *theirs = sim->stream_create(0, false);
  Handle wrapped = wrap(theirs), x = ramp(device, 8, 3), host = pinned(8);
  CHECK_OK(TenonStreamCopy(wrapped, x, host));
  RELEASE(wrapped);
  CHECK(floats(host)[7] == 10);
  CHECK_OK(sim->stream_destroy(theirs));
  RELEASE(x, host);
}

static void or_other_work_that_writes_host_memory(void) {
  void *theirs = sim->stream_create(0, false);
  Handle x = ramp(device, 8, 3), host = pinned(8), kernel = load_kernel(device), graph, wrapped;
  CHECK_OK(TenonGraphBegin(stream) || TenonStreamCopy(stream, x, host));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, wrapped = wrap(theirs)));
  RELEASE(wrapped);
  CHECK(floats(host)[7] == 10);
  /* Ascend's pinned tensors are the CPU's, which its kernels are not given. */
  if (!is_ascend) {
    CHECK_OK(call_axpy(wrapped = wrap(theirs), x, host, 1));
    RELEASE(wrapped);
    CHECK(floats(host)[7] == 20);
    CHECK_OK(launch_kernel(kernel, wrapped = wrap(theirs), x, host, 1));
    RELEASE(wrapped);
    CHECK(floats(host)[7] == 30);
  }
  /* Once that work has been waited for, a copy from the host does not make the release wait. */
  CHECK_OK(TenonGraphLaunch(graph, wrapped = wrap(theirs)) || TenonStreamSynchronize(wrapped));
  int64_t syncs = sim->counters().syncs;
  CHECK_OK(TenonStreamCopy(wrapped, host, x));
  RELEASE(wrapped);
  CHECK(sim->counters().syncs == syncs);
  CHECK_OK(sim->stream_synchronize(theirs) || sim->stream_destroy(theirs));
  RELEASE(x, host, kernel, graph);
}

static void and_a_fill_of_managed_memory_too(void) {
  if (device.device_type != kDLCUDA) return;
  void *theirs = sim->stream_create(0, false);
  Handle wrapped = wrap(theirs), managed = empty((DLDevice){kDLCUDAManaged, 0}, 8);
  fill_with(wrapped, managed, 4);
  RELEASE(wrapped);
  CHECK(floats(managed)[7] == 4);
  CHECK_OK(sim->stream_destroy(theirs));
  RELEASE(managed);
}

static void the_host_s_capture_is_unharmed_by_events_and_ordered_memory(void) {
  void *theirs = sim->stream_create(0, false);
  Handle wrapped = wrap(theirs), side = new_stream(device), older = new_event(), fork = new_event();
  Handle x = empty_on(stream, 8), none, claimed;
  fill_with(stream, x, 1);
  CHECK_OK(TenonStreamSynchronize(stream));
  CHECK_OK(TenonEventRecord(older, wrapped));
  CHECK_OK(sim->capture_begin(theirs, SIM_GLOBAL));
  CHECK_OK(TenonEventSynchronize(older));
  CHECK_FAILS(TenonStreamEmpty(wrapped, describe(x), &none), "RuntimeError", "host's own capture");
  if (device.device_type == kDLROCM) {
    CHECK_FAILS(TenonStreamWaitEvent(wrapped, older), "RuntimeError", "from outside");
  }
  CHECK_OK(TenonStreamClaim(wrapped, x, &claimed));
  CHECK_OK(TenonEventRecord(fork, wrapped) || TenonStreamWaitEvent(side, fork));
  CHECK_OK(call_axpy(side, x, x, 1));
  CHECK_OK(TenonEventRecord(fork, side) || TenonStreamWaitEvent(wrapped, fork));
  CHECK_OK(sim->capture_end(theirs, 3));
  CHECK(holds(x, 8, 0));
  CHECK_OK(TenonStreamSynchronize(wrapped));
  RELEASE(wrapped, side, older, fork, x, claimed);
  CHECK_OK(sim->stream_destroy(theirs));
}

static void a_green_context_s_stream_works_under_that_context(void) {
  if (device.device_type != kDLCUDA) return;
  void *theirs = sim->green_stream_create(0);
  Handle green = wrap(theirs), kernel = load_kernel(device), event = new_event(), none, graph;
  CHECK_FAILS(TenonStreamWrap(kDLCUDA, 1, theirs, NULL, NULL, &none), "ValueError", "another");
  Handle x = empty_on(green, 8), y = ramp(device, 8, 0);
  fill_with(green, x, 2);
  CHECK_OK(launch_kernel(kernel, green, x, y, 1));
  CHECK_OK(TenonGraphBegin(green));
  CHECK_OK(call_axpy(green, x, y, 10));
  CHECK_OK(TenonGraphEnd(green, &graph));
  CHECK_OK(TenonGraphLaunch(graph, green));
  CHECK_OK(TenonEventRecord(event, green) || TenonStreamWaitEvent(stream, event));
  CHECK(holds(y, 22, 1) && holds(x, 2, 0));
  CHECK_OK(TenonEventRecord(event, stream) || TenonStreamSynchronize(green));
  RELEASE(green, kernel, event, graph, x, y);
  CHECK_OK(sim->stream_destroy(theirs));
}

static void peer_access_lets_kernels_and_copies_reach_another_device(void) {
  Handle second = new_stream(numbered(1)), kernel = load_kernel(numbered(1));
  Handle near = ramp(numbered(1), 8, 0), far = ramp(device, 8, 0), pooled = empty_on(stream, 8);
  int32_t is_enabled;
  CHECK_FAILS(TenonDeviceEnablePeerAccess(device.device_type, 1, 2, &is_enabled), "ValueError",
              "no device");
  sim->set("peers", 0);
  CHECK_OK(TenonDeviceEnablePeerAccess(device.device_type, 1, 0, &is_enabled));
  CHECK(!is_enabled);
  CHECK_FAILS(launch_kernel(kernel, second, far, near, 1), "ValueError", "argument #0");
  sim->set("peers", 1);
  for (int again = 0; again < 2; ++again) {
    CHECK_OK(TenonDeviceEnablePeerAccess(device.device_type, 1, 0, &is_enabled));
    CHECK(is_enabled);
  }
  int64_t through_host = sim->counters().copies_through_host;
  fill_with(stream, pooled, 5);
  CHECK_OK(launch_kernel(kernel, second, far, near, 1));
  CHECK_OK(launch_kernel(kernel, second, pooled, near, 1));
  RELEASE(pooled);
  fill_with(stream, pooled = empty_on(stream, 8), -1);
  CHECK_OK(TenonStreamSynchronize(stream));
  CHECK_OK(TenonStreamCopy(second, near, far));
  CHECK_OK(TenonStreamSynchronize(second));
  CHECK(holds(far, 5, 2) && sim->counters().copies_through_host == through_host);
  RELEASE(second, kernel, near, far, pooled);
}

int main(void) {
  open_device();
  if (!is_ascend) run(a_priority_is_passed_on_and_clamped);
  run(releasing_a_wrapped_stream_does_not_wait);
  run(unless_a_copy_to_the_host_is_unfinished);
  run(or_other_work_that_writes_host_memory);
  run(and_a_fill_of_managed_memory_too);
  run(the_host_s_capture_is_unharmed_by_events_and_ordered_memory);
  run(a_green_context_s_stream_works_under_that_context);
  run(peer_access_lets_kernels_and_copies_reach_another_device);
  return close_device();
}

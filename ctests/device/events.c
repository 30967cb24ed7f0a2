/* Events in captures, and events whose streams are released or captured. */
#include "device.h"

/* `later` goes on after all that `earlier` has so far. */
static void follow(Handle later, Handle earlier, Handle event) {
  CHECK_OK(TenonEventRecord(event, earlier));
  CHECK_OK(TenonStreamWaitEvent(later, event));
}

static void a_capture_forks_and_joins(void) {
  Handle left = new_stream(device), right = new_stream(device), event = new_event(), graph;
  Handle x = ramp(device, 8, 0), a = ramp(device, 8, 0), b = ramp(device, 8, 0);
  CHECK_OK(TenonGraphBegin(stream));
  fill_with(stream, x, 1);
  follow(left, stream, event);
  CHECK_OK(TenonStreamWaitEvent(right, event));
  CHECK_OK(call_axpy(left, x, a, 10));
  CHECK_OK(call_axpy(right, x, b, 100));
  follow(left, right, event);
  RELEASE(right);
  CHECK_FAILS(TenonStreamSynchronize(left), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonEventSynchronize(event), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonGraphEnd(left, &graph), "RuntimeError", "is a fork");
  follow(stream, left, event);
  CHECK_OK(call_axpy(stream, a, x, 1));
  CHECK_OK(call_axpy(stream, b, x, 1));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_FAILS(TenonEventSynchronize(event), "RuntimeError", "record it after the launch");
  CHECK_FAILS(TenonStreamWaitEvent(left, event), "RuntimeError", "record it after the launch");
  CHECK(holds(a, 0, 1) && holds(b, 0, 1));
  for (int round = 1; round <= 2; ++round) {
    CHECK_OK(TenonGraphLaunch(graph, left));
    CHECK_OK(TenonEventRecord(event, left));
    CHECK_OK(TenonEventSynchronize(event));
    CHECK(holds(x, 1 + 110 * round, 2));
  }
  RELEASE(left, event, graph, x, a, b);
}

static void the_end_of_a_capture_joins_its_forks(void) {
  Handle side = new_stream(device), event = new_event(), x = ramp(device, 8, 0), graph;
  for (int abandons = 1; abandons >= 0; --abandons) {
    CHECK_OK(TenonGraphBegin(stream));
    follow(side, stream, event);
    fill_with(side, x, -1);
    follow(stream, side, event);
    fill_with(side, x, -2);
    CHECK_OK(TenonGraphEnd(stream, abandons ? NULL : &graph));
    CHECK_OK(call_axpy(side, x, x, 1));
    CHECK_OK(TenonStreamSynchronize(side));
    CHECK(holds(x, 0, abandons ? 2 : 4));
  }
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(x, -2, 0));
  RELEASE(side, event, x, graph);
}

static Handle shared_event;

static void *fork_from_another_thread(void *unused) {
  Handle own = new_stream(device);
  CHECK_FAILS(TenonStreamWaitEvent(own, shared_event), "RuntimeError", "another thread");
  CHECK_OK(TenonStreamSynchronize(own));
  RELEASE(own);
  return unused;
}

static void an_event_cannot_lead_out_of_its_capture_or_into_another(void) {
  Handle other = new_stream(device), outside = new_event(), graphs[2];
  shared_event = new_event();
  CHECK_OK(TenonEventRecord(outside, stream));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonGraphBegin(other));
  CHECK_OK(TenonEventRecord(shared_event, stream));
  CHECK_FAILS(TenonStreamWaitEvent(other, shared_event), "RuntimeError", "another capture");
  CHECK_FAILS(TenonStreamWaitEvent(other, outside), "RuntimeError", "from outside");
  run_threads(1, fork_from_another_thread);
  CHECK_OK(TenonGraphEnd(other, &graphs[0]));
  CHECK_OK(TenonGraphEnd(stream, &graphs[1]));
  RELEASE(other, outside, shared_event, graphs[0], graphs[1]);
}

static void an_event_outlives_its_stream(void) {
  Handle gone = new_stream(device), event = new_event(), fresh[8], graph;
  int32_t is_done;
  CHECK_OK(TenonEventRecord(event, gone));
  RELEASE(gone);
  /* One of these is likely to have the old one's address. */
  for (int i = 0; i < COUNT(fresh); ++i) CHECK_OK(TenonGraphBegin(fresh[i] = new_stream(device)));
  CHECK_OK(TenonEventSynchronize(event));
  CHECK_OK(TenonEventIsDone(event, &is_done));
  CHECK(is_done);
  CHECK_OK(TenonStreamWaitEvent(stream, event));
  for (int i = 0; i < COUNT(fresh); ++i) {
    CHECK_OK(TenonGraphEnd(fresh[i], &graph));
    RELEASE(graph, fresh[i]);
  }
  RELEASE(event);
}

static void an_older_event_works_while_its_stream_captures(void) {
  Handle source = new_stream(device), event = new_event(), x = ramp(device, 8, 0), graph;
  for (int on_host = 0; on_host < 2; ++on_host) {
    fill_with(source, x, on_host);
    CHECK_OK(TenonEventRecord(event, source));
    CHECK_OK(TenonGraphBegin(source));
    CHECK_OK(on_host ? TenonEventSynchronize(event) : TenonStreamWaitEvent(stream, event));
    CHECK(holds(x, on_host, 0));
    fill_with(source, x, 7);
    CHECK_OK(TenonGraphEnd(source, &graph));
    CHECK_OK(TenonGraphLaunch(graph, stream));
    CHECK(holds(x, 7, 0));
    RELEASE(graph);
  }
  RELEASE(source, event, x);
}

int main(void) {
  open_device();
  run(a_capture_forks_and_joins);
  run(the_end_of_a_capture_joins_its_forks);
  run(an_event_cannot_lead_out_of_its_capture_or_into_another);
  run(an_event_outlives_its_stream);
  run(an_older_event_works_while_its_stream_captures);
  return close_device();
}

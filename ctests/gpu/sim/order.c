/* Work runs late, and only when something forces it. */
#include "rules.h"

TEST(a_wait_runs_its_own_stream_alone) {
  Stream stream = start(), other = new_stream();
  Address a = new_memory(1), b = new_memory(1);
  OK(FILL(a, 1, 1, stream));
  OK(FILL(b, 2, 1, other));
  IS(sim->counters().pending_work, 2);
  IS(byte_at(a), SIM_POISON);
  OK(SYNC(stream));
  IS(byte_at(a), 1);
  IS(byte_at(b), SIM_POISON);
  OK(SYNC_DEVICE());
  IS(byte_at(b), 2);
}

TEST(a_query_says_not_ready_first) {
  Stream stream = start();
  Event event = new_event(0);
  Address address = new_memory(1);
  OK(API(StreamQuery)(stream));
  OK(API(EventQuery)(event));
  OK(FILL(address, 1, 1, stream));
  OK(API(EventRecord)(event, stream));
  OK(FILL(address, 2, 1, stream));
  IS(API(EventQuery)(event), 600);
  OK(API(EventQuery)(event));
  IS(byte_at(address), 1);
  IS(API(StreamQuery)(stream), 600);
  OK(API(StreamQuery)(stream));
  IS(byte_at(address), 2);
}

TEST(a_wait_binds_to_the_latest_record_at_the_call) {
  Stream stream = start(), other = new_stream();
  Event event = new_event(0);
  Address address = new_memory(1);
  OK(FILL(address, 1, 1, stream));
  OK(API(EventRecord)(event, stream));
  OK(API(StreamWaitEvent)(other, event, 0));
  OK(FILL(address, 2, 1, stream));
  OK(API(EventRecord)(event, stream));
  OK(SYNC(other));
  IS(byte_at(address), 1);
}

TEST(host_buffers_are_used_when_the_copy_runs) {
  char in = 1, out = 0;
  Stream stream = start();
  Address address = new_memory(1);
  OK(UPLOAD(address, &in, 1, stream));
  OK(DOWNLOAD(&out, address, 1, stream));
  in = 2;
  IS(out, 0);
  OK(SYNC(stream));
  IS(out, 2);
  sim->set("pageable_blocks", 1);
  OK(FILL(address, 3, 1, stream));
  OK(DOWNLOAD(&out, address, 1, stream));
  IS(out, 3);
}

TEST(the_legacy_stream_is_ordered_with_blocking_streams_only) {
  Stream free_running = start(), blocking = sim->stream_create(0, true);
  Address a = new_memory(1), b = new_memory(1);
  char out[1];
  OK(FILL(a, 1, 1, blocking));
  OK(FILL(b, 2, 1, free_running));
  OK(PICK(cuMemcpy((Address)out, a, 1), hipMemcpy(out, a, 1, hipMemcpyDefault)));
  IS(out[0], 1);
  IS(byte_at(b), SIM_POISON);
  OK(FILL(a, 3, 1, NULL));
  OK(DOWNLOAD(out, a, 1, blocking));
  OK(SYNC(blocking));
  IS(out[0], 3);
  OK(PICK(cuMemcpy(b, a, 1), hipMemcpy(b, a, 1, hipMemcpyDefault)));
  IS(byte_at(b), PICK(SIM_POISON, 3)); /* CUDA returns early from one device buffer to another */
}

static void *sync_per_thread_stream(void *unused) {
  use_device(0);
  OK(SYNC((Stream)2));
  return unused;
}

TEST(stream_handle_2_depends_on_the_thread) {
  use_device(0);
  OK(FILL(new_memory(1), 1, 1, (Stream)2));
  on_thread(sync_per_thread_stream, NULL);
  IS(sim->counters().pending_work, 1);
  OK(SYNC((Stream)2));
  IS(sim->counters().pending_work, 0);
}

TEST(elapsed_time_needs_two_finished_timed_events) {
  float milliseconds = -1;
  Stream stream = start();
  Event begin = new_event(0), end = new_event(0), untimed = new_event(2);
  OK(API(EventRecord)(begin, stream));
  IS(API(EventElapsedTime)(&milliseconds, begin, end), 400);
  OK(API(EventRecord)(untimed, stream));
  OK(API(EventRecord)(end, stream));
  IS(API(EventElapsedTime)(&milliseconds, begin, end), 600);
  OK(API(EventSynchronize)(end));
  IS(API(EventElapsedTime)(&milliseconds, begin, untimed), 400);
  OK(API(EventElapsedTime)(&milliseconds, begin, end));
  TRUE(milliseconds >= 0);
}

TEST(only_cuda_lets_things_be_destroyed_with_work_in_flight) {
  Stream stream = start();
  Event event = new_event(0);
  Address address = new_memory(1);
  OK(API(StreamBeginCapture)(stream, 2));
  OK(FILL(address, 1, 1, stream));
  Executable graph = end_and_instantiate(stream);
  OK(API(GraphLaunch)(graph, stream));
  OK(API(EventRecord)(event, stream));
  CAUGHT(API(GraphExecDestroy)(graph), 0, PICK(NULL, "in flight"));
  CAUGHT(API(EventDestroy)(event), 0, PICK(NULL, "in flight"));
  CAUGHT(API(StreamDestroy)(stream), 0, PICK(NULL, "in flight"));
  OK(SYNC_DEVICE());
  IS(byte_at(address), 1);
}

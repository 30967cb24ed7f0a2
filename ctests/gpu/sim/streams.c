/* What a stream has besides its queue: a priority and a context. */
#include "rules.h"

TEST(a_priority_is_clamped_to_the_range) {
  int least, greatest;
  Stream urgent, idle;
  use_device(0);
  OK(PICK(cuCtxGetStreamPriorityRange, hipDeviceGetStreamPriorityRange)(&least, &greatest));
  TRUE(greatest < 0 && least >= 0);
  OK(API(StreamCreateWithPriority)(&urgent, 1, -100));
  OK(API(StreamCreateWithPriority)(&idle, 1, 100));
  IS(sim->stream_priority(urgent), greatest);
  IS(sim->stream_priority(idle), least);
}

static void call_driver(void *status) { *(int *)status = FREE(0); }

TEST(a_host_function_runs_in_order_and_may_not_call_the_driver) {
  int status = 0;
  Stream stream = start();
  OK(API(LaunchHostFunc)(stream, call_driver, &status));
  IS(status, 0);
  CAUGHT(SYNC(stream), 0, "from a stream's work");
  IS(status, 801);
}

#if HIP

TEST(an_event_depends_on_the_stream_of_its_latest_record) {
  Stream stream = start(), other = new_stream();
  Event event = new_event(0);
  OK(hipEventRecord(event, stream) || SYNC(stream) || hipStreamBeginCapture(stream, 2));
  CAUGHT(hipStreamWaitEvent(other, event, 0), 905, "captures");
  CAUGHT(hipEventQuery(event), HIP == 6 ? 907 : 0, HIP == 6 ? "older event" : NULL);
  IS(hipStreamEndCapture(stream, &(Graph){0}), HIP == 6 ? 901 : 0);
  OK(hipStreamDestroy(stream));
  CAUGHT(hipEventSynchronize(event), 0, "destroyed stream");
  OK(hipEventElapsedTime(&(float){0}, event, event) || hipEventDestroy(event));
}

TEST(a_peer_copy_escapes_a_capture) {
  use_device(1);
  Address to = new_memory(1);
  Stream stream = start();
  Address from = new_memory(1);
  OK(FILL(from, 1, 1, stream) || hipStreamBeginCapture(stream, 2));
  CAUGHT(hipMemcpyPeerAsync(to, 1, from, 0, 1, stream), 0, "leaves it out");
  Executable graph = end_and_instantiate(stream);
  OK(FILL(from, 2, 1, stream) || hipGraphLaunch(graph, stream) || SYNC(stream));
  IS(byte_at(to), 1);
}

#else

TEST(a_green_context_has_its_own_events_and_waits_for_its_own_work) {
  Stream plain = start(), green = sim->green_stream_create(0);
  Address a = new_memory(1), b = new_memory(1);
  CUcontext context;
  CUgreenCtx owner;
  IS(cuStreamGetCtx(green, &context), CUDA_VERSION < 13000 ? CUDA_ERROR_NOT_SUPPORTED : 0);
  OK(cuStreamGetCtx_v2(green, &context, &owner));
  TRUE(context == sim->current_context());
  OK(cuCtxFromGreenCtx(&context, owner));
  TRUE(context != sim->current_context());
  CAUGHT(cuEventRecord(new_event(0), green), 400, "another context");
  OK(FILL(a, 1, 1, plain));
  OK(cuCtxPushCurrent(context));
  OK(cuEventRecord(new_event(0), green));
  CAUGHT(cuEventRecord(new_event(0), plain), 400, "another context");
  OK(FILL(b, 2, 1, green) || SYNC_DEVICE());
  TRUE(byte_at(a) == SIM_POISON && byte_at(b) == 2);
  OK(FILL(b, 3, 1, green) || cuCtxPopCurrent(NULL) || SYNC_DEVICE());
  TRUE(byte_at(a) == 1 && byte_at(b) == 3);
}

#endif

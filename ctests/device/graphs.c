/* Captures, and the graphs that they give. */
#include "device.h"

static void a_graph_replays_on_any_stream(void) {
  Handle input = pinned(50), x = ramp(device, 50, 9), y = ramp(device, 50, 0), graph;
  Handle other = new_stream(device);
  CHECK_OK(TenonGraphBegin(other));
  CHECK(environment() == native(other));
  CHECK_OK(TenonStreamCopy(other, input, x));
  CHECK_OK(call_axpy(other, x, y, 2));
  CHECK_OK(TenonStreamFill(other, x, &(float){-1}, sizeof(float)));
  CHECK_OK(TenonGraphEnd(other, &graph));
  CHECK_OK(TenonStreamSynchronize(other));
  CHECK(!environment() && holds(x, 9, 1) && holds(y, 0, 1));
  RELEASE(other);
  for (int round = 1; round <= 3; ++round) {
    for (int i = 0; i < 50; ++i) floats(input)[i] = round;
    CHECK_OK(TenonGraphLaunch(graph, stream));
    CHECK(holds(y, round * (round + 1), 1) && holds(x, -1, 0));
  }
  RELEASE(input, x, y, graph);
}

PACKED(axpy_of_first_item) {
  TVMFFIAny first;
  CHECK_OK(TenonArrayGet(args[0].v_obj, 0, &first));
  int status = run_axpy(NULL, (TVMFFIAny[]){first, args[1], TenonAnyFloat(1)}, 3, result);
  TenonAnyRelease(&first);
  return status;
}

static void a_graph_keeps_what_it_was_given(void) {
  int released = 0;
  Handle x = ramp(device, 8, 0), y = ramp(device, 8, 0), graph, list;
  Handle given = alias(x, 0, &released);
  Handle function = make_function(axpy_of_first_item, &released, count_release);
  CHECK_OK(TenonArrayCreate(ARGS(OBJECT(given)), &list));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(call_on(stream, function, ARGS(OBJECT(list), OBJECT(y))));
  RELEASE(given, list, function);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(!released);
  RELEASE(graph);
  CHECK(released == 2 * !is_gpu && holds(y, 0, 2) && released == 2);
  RELEASE(x, y);
}

/* y += 6 * x, by way of memory that it drops. */
PACKED(axpy_with_scratch) {
  DLTensor *x = TenonAnyGetTensor(&args[0]), *y = TenonAnyGetTensor(&args[1]);
  Handle scratch;
  if (TVMFFIEnvTensorAlloc(x, &scratch)) return -1;
  CHECK_OK(TenonStreamFill(stream, scratch, &(float){0}, sizeof(float)));
  CHECK_OK(launch_axpy(device, x->data, floats(scratch), 2, x->shape[0]));
  CHECK_OK(launch_axpy(device, floats(scratch), y->data, 3, x->shape[0]));
  RELEASE(scratch);
  return 0;
}

static void memory_allocated_in_a_capture_lives_as_long_as_the_graph(void) {
  Handle x = ramp(device, 64, 0), y = ramp(device, 64, 0), graph;
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(call_packed(stream, axpy_with_scratch, ARGS(OBJECT(x), OBJECT(y))));
  Handle made = empty(device, 64);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK(strong_count(made) == 2);
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  Handle bystander = ramp(device, 64, 7);
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(y, 0, 13) && holds(bystander, 7, 1));
  RELEASE(x, y, graph, made, bystander);
}

static int record_axpy(Handle on, void *tensors) {
  if (!tensors) return TenonErrorRaise("KeyError", "no tensors");
  return call_axpy(on, ((Handle *)tensors)[0], ((Handle *)tensors)[1], 1);
}

static void a_failure_ends_the_capture_and_the_next_works(void) {
  Handle tensors[] = {ramp(device, 8, 0), ramp(device, 8, 0)}, graph = NULL;
  CHECK_FAILS(TenonGraphCapture(stream, record_axpy, NULL, &graph), "KeyError", "no tensors");
  CHECK_FAILS(TenonGraphCapture(stream, NULL, NULL, &graph), "ValueError", "record");
  CHECK(!environment() && !graph);
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(record_axpy(stream, tensors));
  CHECK(record_axpy(stream, NULL) == -1);
  CHECK_OK(TenonGraphEnd(stream, NULL));
  CHECK_FAILS(-1, "KeyError", "no tensors");
  CHECK(!environment() && strong_count(tensors[0]) == 1);
  CHECK_FAILS(TenonGraphEnd(stream, &graph), "RuntimeError", "no capture");
  CHECK_OK(TenonGraphCapture(stream, record_axpy, tensors, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(tensors[1], 0, 2));
  RELEASE(tensors[0], tensors[1], graph);
}

static void *intrude(void *number) {
  Handle graph;
  CHECK_FAILS(call_on(stream, axpy, NULL, 0), "RuntimeError", "another thread");
  CHECK_FAILS(TenonStreamSynchronize(stream), "RuntimeError", "another thread");
  CHECK_FAILS(TenonGraphEnd(stream, &graph), "RuntimeError", "another thread");
  return number;
}

static void what_cannot_be_recorded_is_refused_with_no_harm(void) {
  Handle x = ramp(device, 8, 0), y = ramp(device, 8, 0), host = ramp(HOST, 8, 0), event, old, graph;
  Handle reversed = view(x, 7, 1, DIMS(8), DIMS(-1));
  int32_t is_idle;
  CHECK_OK(TenonEventCreate(device.device_type, device.device_id, &event));
  CHECK_OK(TenonGraphCapture(stream, record_axpy, (Handle[]){x, y}, &old));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_FAILS(TenonGraphBegin(stream), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonStreamSynchronize(stream), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonStreamIsIdle(stream, &is_idle), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonStreamWaitEvent(stream, event), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonGraphLaunch(old, stream), "RuntimeError", "during a capture");
  if (is_gpu) {
    CHECK_FAILS(TenonStreamCopy(stream, host, y), "ValueError", "pageable");
    CHECK_FAILS(TenonStreamCopy(stream, reversed, y), "ValueError", "bounce");
    CHECK_FAILS(TenonDeviceReleaseCache(device.device_type, device.device_id), NULL, "capture");
  }
  run_threads(1, intrude);
  RELEASE(old, event);
  CHECK_OK(call_axpy(stream, x, y, 4));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(y, 0, 5));
  RELEASE(x, y, host, reversed, graph);
}

static void captures_end_in_any_order_or_with_their_stream(void) {
  Handle other = new_stream(device), on_host = new_stream(HOST), graph;
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonGraphBegin(other));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK(environment() == native(other));
  RELEASE(other);
  CHECK(!environment());
  if (is_gpu) CHECK_FAILS(TenonGraphLaunch(graph, on_host), "ValueError", "the graph is on");
  RELEASE(graph, on_host);
}

static int replays;

PACKED(inspect_views) {
  DLTensor *tensor = TenonAnyGetTensor(&args[2]);
  CHECK(args[0].type_index == kTVMFFIRawStr && args[1].type_index == kTVMFFIByteArrayPtr);
  CHECK(args[2].type_index == kTVMFFIDLTensorPtr && tensor->shape[0] == 3);
  CHECK(!strcmp(args[0].v_c_str, "seven77"));
  CHECK_TEXT(&args[1], "seven77");
  *result = TenonAnyInt(1);
  return ++replays == 2 ? TenonErrorRaise("KeyError", "at launch") : 0;
}

static void the_cpu_records_calls_with_copies_of_their_views(void) {
  Handle on_host = new_stream(HOST), function = make_function(inspect_views, NULL, NULL), graph;
  char text[] = "seven77";
  int64_t count = 3;
  TVMFFIByteArray bytes = TenonByteArray(text);
  DLTensor tensor = vector(HOST, text, &count);
  TVMFFIAny result = TenonAnyInt(5);
  CHECK_OK(TenonGraphBegin(on_host));
  CHECK_OK(TenonStreamCall(
      on_host, function,
      ARGS(TenonAnyString(text), TenonAnyBytes(&bytes), TenonAnyDLTensor(&tensor)), &result));
  CHECK_OK(TenonGraphEnd(on_host, &graph));
  CHECK(result.type_index == kTVMFFINone && !replays);
  text[0] = 0, count = 0, bytes.size = 0, tensor.shape = NULL;
  CHECK_OK(TenonGraphLaunch(graph, on_host));
  CHECK_FAILS(TenonGraphLaunch(graph, on_host), "KeyError", "at launch");
  RELEASE(on_host, function, graph);
}

int main(void) {
  open_device();
  run(a_graph_replays_on_any_stream);
  run(a_graph_keeps_what_it_was_given);
  run(memory_allocated_in_a_capture_lives_as_long_as_the_graph);
  run(a_failure_ends_the_capture_and_the_next_works);
  run(what_cannot_be_recorded_is_refused_with_no_harm);
  run(captures_end_in_any_order_or_with_their_stream);
  run(the_cpu_records_calls_with_copies_of_their_views);
  return close_device();
}

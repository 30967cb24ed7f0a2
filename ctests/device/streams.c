/* Devices, memory, calls on streams, and events. */
#include "device.h"

static int64_t property(Handle properties, const char *key) {
  TVMFFIAny name = TenonAnyString(key), value;
  CHECK_OK(TenonMapGet(properties, &name, &value));
  CHECK(value.type_index == kTVMFFIInt);
  return value.v_int64;
}

static void devices_are_counted_and_described(void) {
  int32_t count, current;
  int64_t keys;
  Handle properties, none;
  CHECK_OK(TenonDeviceCount(device.device_type, &count));
  CHECK(count > device.device_id);
  CHECK_FAILS(TenonStreamCreate(device.device_type, count, &none), "ValueError", "no device");
  CHECK_FAILS(TenonStreamCreate(device.device_type, -1, &none), "ValueError", "no device");
  CHECK_FAILS(TenonStreamCreate(kDLOpenCL, 0, &none), "ValueError", "no back end");
  CHECK_FAILS(TenonDeviceCount(-1, &count), "ValueError", "no device type");
  CHECK_FAILS(TenonDeviceDefault(NULL), "ValueError", "NULL");
  CHECK_OK(TenonDeviceCount(kDLOpenCL, &count));
  CHECK_OK(TenonDeviceGetCurrent(device.device_type, &current));
  CHECK(count == 0 && current == 0);
  CHECK_OK(TenonDeviceProperties(device.device_type, device.device_id, &properties));
  CHECK_OK(TenonContainerSize(properties, &keys));
  CHECK(keys == 22 && property(properties, "multiprocessors") > 0);
  CHECK(property(properties, "total_memory") > 1 << 20);
  CHECK(property(properties, "warp_size") == (is_ascend ? 0 : is_gpu ? 32 : 1) ||
        (device.device_type == kDLROCM && property(properties, "warp_size") == 64));
  RELEASE(properties);
}

static void tensors_are_compact_and_aligned(void) {
  DLTensor prototype = TenonDLTensor(NULL, F32, 2, DIMS(3, 5));
  prototype.device = device, prototype.strides = DIMS(1, 3);
  Handle tensor, nothing = empty(device, 0), host = pinned(4);
  CHECK_OK(TenonTensorEmpty(&prototype, &tensor));
  CHECK((uintptr_t)floats(tensor) % 64 == 0 && describe(tensor)->strides[0] == 5);
  CHECK(describe(tensor)->device.device_type == device.device_type && !floats(nothing));
  int expected = device.device_type == kDLCUDA ? kDLCUDAHost : kDLROCMHost;
  if (!is_gpu || is_ascend) expected = kDLCPU;
  CHECK((int)describe(host)->device.device_type == expected);
  floats(host)[3] = 1;
  RELEASE(tensor, nothing, host);
  prototype.shape = DIMS(1LL << 30, 1LL << 28);
  CHECK_FAILS(TenonTensorEmpty(&prototype, &tensor), NULL, "memory");
  prototype.device.device_id = -1;
  CHECK_FAILS(TenonTensorEmpty(&prototype, &tensor), "ValueError", "no device");
}

static void raw_memory_reaches_a_dlpack_consumer(void) {
  int released = 0;
  Handle memory = ramp(device, 8, 1), wrapped = alias(memory, 0, &released), imported;
  DLManagedTensorVersioned *exported;
  CHECK_OK(TVMFFITensorToDLPackVersioned(wrapped, &exported));
  RELEASE(wrapped);
  CHECK_OK(TVMFFITensorFromDLPackVersioned(exported, 0, 1, &imported));
  CHECK(floats(imported) == floats(memory) && holds(imported, 1, 1) && !released);
  RELEASE(imported, memory);
  CHECK(released == 1);
}

PACKED(report_stream) {
  *result = TenonAnyPointer(environment());
  return num_args ? TenonErrorRaise("KeyError", "as asked") : 0;
}

static void a_call_sees_the_stream_and_restores_the_one_before(void) {
  Handle function = make_function(report_stream, NULL, NULL);
  TVMFFIAny result = TenonAnyNone(), fail = TenonAnyNone();
  void *before = &result;
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, before, NULL));
  CHECK_OK(TenonStreamCall(stream, function, NULL, 0, &result));
  CHECK(result.v_ptr && result.v_ptr == native(stream) && environment() == before);
  CHECK_FAILS(TenonStreamCall(stream, function, &fail, 1, &result), "KeyError", "as asked");
  CHECK_FAILS(TenonStreamCallStaged(stream, function, &fail, NULL, 1, &result), "KeyError", "");
  CHECK(environment() == before);
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, NULL, NULL));
  CHECK_FAILS(TenonStreamCall(function, function, NULL, 0, &result), "TypeError", "tenon.Stream");
  CHECK_FAILS(TenonStreamCall(stream, stream, NULL, 0, &result), "TypeError", "ffi.Function");
  CHECK_FAILS(TenonStreamCall(stream, function, NULL, 1, &result), "ValueError", "NULL");
  CHECK_FAILS(TenonStreamCall(stream, function, NULL, 0, NULL), "ValueError", "result");
  CHECK_FAILS(TenonStreamSynchronize(NULL), "ValueError", "stream");
  RELEASE(function);
}

static void a_tensor_lives_until_its_work_is_done(void) {
  int released = 0;
  Handle x = ramp(device, 100, 0), y = ramp(device, 100, 5), other = new_stream(device);
  Handle given = alias(x, 0, &released);
  CHECK_OK(call_axpy(stream, given, y, 2));
  RELEASE(given);
  CHECK(released == !is_gpu);
  CHECK(holds(y, 5, 3) && released == 1);
  given = alias(x, 0, &released);
  CHECK_OK(TenonStreamCopy(other, given, y));
  RELEASE(given, other);
  CHECK(released == 2 && holds(y, 0, 1));
  RELEASE(x, y);
}

static void a_wrapped_stream_is_the_same_queue(void) {
  int released = 0, is_idle = 0;
  Handle wrapped, legacy, x = ramp(device, 9, 0), y = ramp(device, 9, 0);
  DLDevice of;
  CHECK_OK(TenonStreamWrap(device.device_type, device.device_id, native(stream), &released,
                           count_release, &wrapped));
  CHECK_OK(TenonStreamGetDevice(wrapped, &of));
  CHECK(native(wrapped) == native(stream) && !memcmp(&of, &device, sizeof of));
  CHECK_OK(call_axpy(wrapped, x, y, 1));
  while (!is_idle) CHECK_OK(TenonStreamIsIdle(wrapped, &is_idle));
  CHECK(strong_count(x) == 1 && holds(y, 0, 2));
  RELEASE(wrapped);
  CHECK(released == 1);
  CHECK_OK(TenonStreamWrap(device.device_type, device.device_id, (void *)1, NULL, NULL, &legacy));
  CHECK_OK(TenonStreamCopy(legacy, x, y));
  CHECK_OK(TenonStreamSynchronize(legacy));
  CHECK(holds(y, 0, 1));
  if (is_gpu) {
    CHECK_FAILS(TenonStreamWrap(device.device_type, device.device_id, (void *)2, &released,
                                count_release, &wrapped), "ValueError", "per-thread");
  }
  CHECK(released == 1);
  RELEASE(legacy, x, y);
}

static void events_order_streams_and_time_them(void) {
  Handle x = ramp(device, 1000, 0), y = ramp(device, 1000, 0), start, end;
  Handle producer = new_stream(device), on_host = new_stream(HOST);
  int32_t is_done;
  double milliseconds = -1;
  CHECK_OK(TenonEventCreate(device.device_type, device.device_id, &start));
  CHECK_OK(TenonEventCreate(device.device_type, device.device_id, &end));
  CHECK_OK(TenonEventIsDone(end, &is_done));
  CHECK(is_done);
  CHECK_OK(TenonEventRecord(start, producer));
  CHECK_FAILS(TenonEventElapsed(start, end, &milliseconds), "ValueError", "never recorded");
  CHECK_OK(call_axpy(producer, x, y, 1));
  CHECK_OK(TenonEventRecord(end, producer));
  CHECK_OK(TenonEventIsDone(end, &is_done));
  CHECK(!sim || !is_done);
  CHECK_OK(TenonStreamWaitEvent(stream, end));
  CHECK(holds(y, 0, 2));
  CHECK_OK(call_axpy(producer, x, y, 1));
  CHECK_OK(TenonEventRecord(end, producer));
  CHECK_OK(TenonStreamWaitEvent(on_host, end));
  CHECK(holds(y, 0, 3));
  CHECK_OK(TenonEventElapsed(start, end, &milliseconds));
  CHECK(milliseconds > 0);
  if (is_gpu) CHECK_FAILS(TenonEventRecord(end, on_host), "ValueError", "the stream is on cpu:0");
  CHECK_OK(TenonEventRecord(end, producer));
  RELEASE(start, end, x, y, producer, on_host);
}

static Handle shared_graph, shared_x;

static void *work_on_shared_handles(void *number) {
  Handle own = new_stream(device), y = empty(device, 32), host = empty(HOST, 32);
  for (int round = 0; round < scaled(60, 4); ++round) {
    Handle on = round % 2 ? own : stream, scratch = empty(device, 32);
    float value = (intptr_t)number;
    CHECK_OK(TenonStreamFill(on, scratch, &value, sizeof value));
    CHECK_OK(call_axpy(on, shared_x, scratch, round));
    CHECK_OK(TenonStreamCopy(on, scratch, y));
    RELEASE(scratch);
    CHECK_OK(TenonGraphLaunch(shared_graph, on));
    CHECK_OK(TenonStreamCopy(on, y, host));
    CHECK_OK(TenonStreamSynchronize(on));
    CHECK(floats(host)[31] == value + 31 * round);
  }
  RELEASE(own, y, host);
  return NULL;
}

static void handles_are_safe_from_any_thread(void) {
  shared_x = ramp(device, 32, 0);
  Handle target = empty(device, 32);
  CHECK_OK(TenonGraphBegin(stream));
  if (is_gpu) CHECK_OK(TenonStreamCopy(stream, shared_x, target));
  CHECK_OK(TenonGraphEnd(stream, &shared_graph));
  run_threads(4, work_on_shared_handles);
  RELEASE(shared_graph, shared_x, target);
}

static void a_caller_s_subtype_is_not_a_stream(void) {
  TVMFFIAny result = TenonAnyNone();
  int32_t parent = ((TVMFFIObject *)stream)->type_index;
  TVMFFIObject fake = *(TVMFFIObject *)stream;
  fake.type_index = TVMFFITypeGetOrAllocIndex(BYTES("test.Substream"), -1, 2, 0, 1, parent);
  CHECK(fake.type_index > parent);
  CHECK_FAILS(TenonStreamSynchronize(&fake), "TypeError", "test.Substream");
  CHECK_FAILS(CALL(&result, "tenon.StreamSynchronize", OBJECT(&fake)), "TypeError", "Substream");
}

int main(void) {
  open_device();
  run(devices_are_counted_and_described);
  run(tensors_are_compact_and_aligned);
  run(raw_memory_reaches_a_dlpack_consumer);
  run(a_call_sees_the_stream_and_restores_the_one_before);
  run(a_tensor_lives_until_its_work_is_done);
  run(a_wrapped_stream_is_the_same_queue);
  run(events_order_streams_and_time_them);
  run(handles_are_safe_from_any_thread);
  run(a_caller_s_subtype_is_not_a_stream);
  return close_device();
}

/* The `tenon.*` globals, which bindings use in place of the C functions. */
#include "device.h"

static TVMFFIAny result, kept[32];
static int kept_count;

static TVMFFIAny keep(int status) {
  CHECK(!status && kept_count < COUNT(kept));
  return kept[kept_count++] = result;
}

static void release_kept(void) {
  while (kept_count) TenonAnyRelease(&kept[--kept_count]);
}

#define GET(name, ...) keep(CALL(&result, name, __VA_ARGS__))
#define DO(name, ...) CHECK_OK(CALL(&result, name, __VA_ARGS__))
#define INT TenonAnyInt
#define NONE TenonAnyNone()

static void devices_and_tensors(void) {
  int released = 0;
  TVMFFIAny on = keep(call_global("tenon.DeviceDefault", NULL, 0, &result));
  TVMFFIAny type = INT(device.device_type), dtype = TenonAnyString("float32");
  CHECK(!memcmp(&on.v_device, &device, sizeof device));
  CHECK(GET("tenon.DeviceCount", type).v_int64 > 0 && !GET("tenon.DeviceGetCurrent", type).v_int64);
  CHECK(GET("tenon.DeviceProperties", on).type_index == kTVMFFIMap);
  TVMFFIAny shape = GET("ffi.Array", INT(3)), strides = GET("ffi.Shape", INT(2));
  TVMFFIAny made = GET("tenon.TensorEmpty", shape, dtype, on);
  CHECK(floats(GET("tenon.TensorEmptyPinned", shape, dtype, on).v_obj));
  Handle memory = ramp(device, 6, 0), owner = make_witness(&released);
  TVMFFIAny address = INT((intptr_t)floats(memory)), yes = TenonAnyBool(1), queue = OBJECT(stream);
  TVMFFIAny wrapped =
      GET("tenon.TensorWrap", address, shape, strides, dtype, on, yes, OBJECT(owner));
  RELEASE(owner);
  DO("tenon.StreamCopy", queue, wrapped, made);
  CHECK(holds(made.v_obj, 0, 2) && !released);
  CHECK_FAILS(CALL(&result, "tenon.StreamCopy", queue, made, wrapped), "ValueError", "read-only");
  DO("tenon.StreamFill", queue, made, TenonAnyBytes(&(TVMFFIByteArray){(char *)&(float){4}, 4}));
  CHECK(holds(made.v_obj, 4, 0));
#define WRAP(data, shape, strides) \
  CALL(&result, "tenon.TensorWrap", data, shape, strides, dtype, on, yes, NONE)
  TVMFFIAny negative = GET("ffi.Array", INT(-1)), two = GET("ffi.Array", INT(1), INT(1));
  CHECK_FAILS(WRAP(address, negative, NONE), "ValueError", "negative");
  CHECK_FAILS(WRAP(INT(0), shape, NONE), "ValueError", "NULL");
  CHECK_FAILS(WRAP(address, shape, two), "ValueError", "do not suit");
  CHECK_FAILS(CALL(&result, "tenon.ModuleLoad", TenonAnyString("./absent.so")), NULL, "absent.so");
  release_kept();
  CHECK(released == 1);
  RELEASE(memory);
  DO("tenon.DeviceReleaseCache", on);
}

static Handle x, y;

PACKED(record) { return call_axpy(args[0].v_obj, x, y, 1); }

static void streams_events_and_graphs(void) {
  x = ramp(device, 4, 0), y = ramp(device, 4, 0);
  Handle host = ramp(HOST, 4, 0), recorder = make_function(record, NULL, NULL);
  TVMFFIAny on = TenonAnyDevice(device), own = GET("tenon.StreamCreate", on);
  TVMFFIAny queue = GET("tenon.StreamWrap", on, GET("tenon.StreamGetNative", own), own);
  TVMFFIAny event = GET("tenon.EventCreate", on), function = OBJECT(axpy), unit = TenonAnyFloat(1);
  CHECK(GET("tenon.StreamGetDevice", queue).v_device.device_type == device.device_type);
  DO("tenon.GraphBegin", queue);
  DO("tenon.GraphAbandon", queue);
  DO("tenon.GraphBegin", queue);
  DO("tenon.StreamCall", queue, function, OBJECT(x), OBJECT(y), unit);
  DO("tenon.GraphLaunch", GET("tenon.GraphEnd", queue), queue);
  DO("tenon.GraphLaunch", GET("tenon.GraphCapture", queue, OBJECT(recorder)), queue);
  DO("tenon.EventRecord", event, queue);
  DO("tenon.StreamWaitEvent", OBJECT(stream), event);
  DO("tenon.EventSynchronize", event);
  CHECK(GET("tenon.EventIsDone", event).v_int64);
  CHECK(!GET("tenon.EventElapsed", event, event).v_float64);
  DO("tenon.StreamCallStaged", queue, function, TenonAnyBytes(BYTES("\1\3\1")), OBJECT(y),
     OBJECT(host), unit);
  DO("tenon.StreamSynchronize", queue);
  CHECK(holds(host, 0, 4) && GET("tenon.StreamIsIdle", queue).v_int64);
  CHECK_FAILS(CALL(&result, "tenon.StreamCallStaged", queue, function, TenonAnyBytes(BYTES("\1"))),
              "ValueError", "1 modes for 0 arguments");
  CHECK_FAILS(CALL(&result, "tenon.StreamCall", queue), "TypeError", "too few");
  release_kept();
  RELEASE(x, y, host, recorder);
}

static void kernels(void) {
  x = ramp(device, 4, 0);
  TVMFFIAny image = GET("tenon.ImageLoad", TenonAnyDevice(device), TenonAnyBytes(BYTES(AXPY_PTX)));
  TVMFFIAny kernel = GET("tenon.ImageGetKernel", image, TenonAnyString("axpy"),
                         TenonAnyString("pointer, pointer, float32, int32"));
  TVMFFIAny two = GET("ffi.Array", INT(2)), none = keep(call_global("ffi.Array", NULL, 0, &result));
  TVMFFIAny options = GET("ffi.Map", TenonAnyString("cooperative"), TenonAnyBool(1));
  TVMFFIAny unknown = GET("ffi.Map", TenonAnyString("fast"), TenonAnyBool(1));
#define LAUNCH(grid, attributes)                                                               \
  CALL(&result, "tenon.KernelLaunch", kernel, OBJECT(stream), grid, two, INT(0), attributes, \
       OBJECT(x), OBJECT(x), INT(1), INT(4))
  CHECK_OK(LAUNCH(two, NONE));
  CHECK_OK(LAUNCH(two, options));
  CHECK_FAILS(LAUNCH(two, unknown), "ValueError", "`fast` is no launch attribute");
  CHECK_FAILS(LAUNCH(none, NONE), "ValueError", "1 to 3");
  CHECK(holds(x, 0, 4));
  release_kept();
  RELEASE(x);
}

int main(void) {
  open_device();
  run(devices_and_tensors);
  run(streams_events_and_graphs);
  if (device.device_type == kDLCUDA) run(kernels);
  return close_device();
}

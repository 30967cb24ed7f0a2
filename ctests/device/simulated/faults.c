/* Fails each driver call of each scenario in turn: the error names it, and nothing leaks. */
#include "../device.h"

#define TRY(call) if (call) return -1

static Handle made[16], host, backwards;
static int made_count;

static Handle *next(void) { return &made[made_count++]; }

static int allocate(int id, Handle **out) {
  DLTensor prototype = vector(numbered(id), NULL, DIMS(8));
  return TenonTensorEmpty(&prototype, *out = next());
}

static int memory_and_copies(void) {
  Handle *on = next(), *fixed = next(), *x, *y;
  DLTensor prototype = vector(device, NULL, DIMS(8));
  TRY(TenonStreamCreate(device.device_type, 1, on) || TenonTensorEmptyPinned(&prototype, fixed));
  TRY(allocate(1, &x) || allocate(0, &y));
  Handle odd = *next() = view(*x, 1, 1, DIMS(4), DIMS(2));
  TRY(TenonStreamCopy(*on, host, *x) || TenonStreamFill(*on, odd, &(float){1}, sizeof(float)));
  TRY(TenonStreamCopy(*on, *x, *y) || TenonStreamCopy(*on, *x, *fixed));
  TRY(TenonStreamCopy(*on, backwards, *x) || TenonStreamCopy(*on, host, *y));
  return TenonStreamSynchronize(*on) || TenonDeviceReleaseCache(device.device_type, 1) ? -1 : 0;
}

static int staged_call(void) {
  Handle y = *next() = ramp(HOST, 8, 0);
  TVMFFIAny args[] = {OBJECT(backwards), OBJECT(y), TenonAnyFloat(1)}, result = TenonAnyNone();
  int status = TenonStreamCallStaged(stream, axpy, args, NULL, 3, &result);
  CHECK(floats(y)[0] == (status ? 0 : 7));
  return status;
}

PACKED(use_scratch) {
  Handle scratch;
  TRY(TVMFFIEnvTensorAlloc(TenonAnyGetTensor(&args[0]), &scratch));
  int status = launch_axpy(device, floats(scratch), floats(scratch), 1, 8);
  RELEASE(scratch);
  return status;
}

static int record(Handle on, void *x) {
  Handle *fixed = next();
  TRY(TenonTensorEmptyPinned(describe(x), fixed) || TenonStreamCopy(on, *fixed, x));
  return call_packed(on, use_scratch, ARGS(OBJECT(x)));
}

static int graph(void) {
  Handle *x, *captured = next();
  TRY(allocate(0, &x) || TenonGraphCapture(stream, record, *x, captured));
  return TenonGraphLaunch(*captured, stream) || TenonStreamSynchronize(stream) ? -1 : 0;
}

static int events_and_properties(void) {
  Handle *event = next(), *wrapped = next();
  int32_t answer;
  double milliseconds;
  TRY(TenonStreamWrap(device.device_type, 0, native(stream), NULL, NULL, wrapped));
  TRY(TenonEventCreate(device.device_type, 0, event) || TenonEventRecord(*event, stream));
  TRY(TenonStreamWaitEvent(*wrapped, *event) || TenonEventIsDone(*event, &answer));
  TRY(TenonStreamIsIdle(stream, &answer) || TenonEventElapsed(*event, *event, &milliseconds));
  TRY(TenonDeviceGetCurrent(device.device_type, &answer));
  return TenonDeviceProperties(device.device_type, 1, next());
}

static int kernel(void) {
  Handle *image = next(), *found = next(), *x;
  size_t size;
  void *bytes = sim->image("axpy", true, &size);
  int status = TenonImageLoad(device.device_type, 0, bytes, size, image);
  free(bytes);
  TRY(status || TenonImageGetKernel(*image, "axpy", "pointer,pointer,float32,int32", found));
  TRY(allocate(0, &x));
  TenonLaunchConfig config = {.grid = {1, 1, 1}, .block = {8, 1, 1}, .shared_bytes = 60 << 10};
  if (is_ascend) config.block[0] = 1, config.shared_bytes = 0;
  return TenonKernelLaunch(*found, stream, &config,
                           ARGS(OBJECT(*x), OBJECT(*x), TenonAnyFloat(1), TenonAnyInt(8)));
}

static int allocate_on(Handle on, Handle **out) {
  DLTensor prototype = vector(device, NULL, DIMS(8));
  return TenonStreamEmpty(on, &prototype, *out = next());
}

static int ordered_memory(void) {
  Handle *on = next(), *x, *claimed = next(), *sizes = next();
  TRY(TenonStreamCreateWithPriority(device.device_type, 0, -1, on) || allocate_on(*on, &x));
  TRY(TenonStreamFill(*on, *x, &(float){1}, sizeof(float)) || call_axpy(stream, *x, *x, 1));
  TRY(TenonStreamClaim(*on, *x, claimed) || TenonDeviceMemoryInfo(device.device_type, 0, sizes));
  return TenonStreamSynchronize(*on);
}

static int record_fork(Handle on, void *handles) {
  Handle side = ((Handle *)handles)[0], event = ((Handle *)handles)[1], x = ((Handle *)handles)[2];
  TRY(TenonEventRecord(event, on) || TenonStreamWaitEvent(side, event) || call_axpy(side, x, x, 1));
  return TenonEventRecord(event, side) || TenonStreamWaitEvent(on, event) ? -1 : 0;
}

static int forked_graph(void) {
  Handle *side = next(), *event = next(), *x, *captured = next();
  TRY(TenonStreamCreate(device.device_type, 0, side));
  TRY(TenonEventCreate(device.device_type, 0, event) || allocate_on(*side, &x));
  TRY(TenonGraphCapture(stream, record_fork, (Handle[]){*side, *event, *x}, captured));
  return TenonGraphLaunch(*captured, stream) || TenonStreamSynchronize(stream) ? -1 : 0;
}

static void sweep(int (*scenario)(void), int code) {
  for (int64_t nth = 1;; nth += scaled(1, 7)) {
    sim->fail(NULL, nth, code);
    int status = scenario();
    for (; made_count; made[made_count] = NULL) RELEASE(made[--made_count]);
    const char *call = sim->failed();
    CHECK(call || (!status && nth > 10));
    if (status) CHECK_FAILS(status, "RuntimeError", call);
    CHECK(device.device_type != kDLROCM || !sim->peek_last_error());
    CHECK_OK(TenonStreamSynchronize(stream));
    check_clean(1, cuda_module != NULL);
    if (!call) return;
  }
}

static void a_sticky_fault_is_reported_and_releases_ignore_it(void) {
  int released = 0;
  Handle other = new_stream(device), x = ramp(device, 8, 0), given = alias(x, 0, &released);
  CHECK_OK(call_axpy(other, given, given, 1));
  const char *code = is_ascend ? "(507015)" : "(700)";
  sim->set("sticky", 700);
  CHECK_FAILS(TenonStreamSynchronize(other), "RuntimeError", code);
  CHECK_FAILS(staged_call(), "RuntimeError", code);
  RELEASE(given, x, other, made[0]);
  CHECK(released == 1);
  sim->set("sticky", 0);
}

int main(void) {
  open_device();
  host = ramp(HOST, 8, 0), backwards = view(host, 7, 1, DIMS(8), DIMS(-1));
  int (*scenarios[])(void) = {memory_and_copies, staged_call,    graph,       events_and_properties,
                              kernel,            ordered_memory, forked_graph};
  for (int i = 0; i < COUNT(scenarios); ++i) sweep(scenarios[i], 999);
  sweep(staged_call, 2);
  run(a_sticky_fault_is_reported_and_releases_ignore_it);
  RELEASE(host, backwards);
  return close_device();
}

/* Checks, dumps and device time on a simulated GPU, which runs work only when it must. */
#include <math.h>

#include "../observe.h"
#include "sim.h"

static const Sim *sim;
static DLDevice device;
static TVMFFIObjectHandle stream, tensor;

/* Multiplies the third of four floats. A factor of 0 faults. */
static int simulated_multiply(const SimLaunch *launch) {
  float *data = launch->memory(*(void **)launch->args[0], 4 * sizeof *data);
  float factor = *(float *)launch->args[1];
  data[2] *= factor;
  return factor == 0 ? 700 : 0;
}

/* multiply(x, factor), on either kind of device. */
PACKED(multiply) {
  DLTensor *x = TenonAnyGetTensor(&args[0]);
  float *data = TenonDLTensorData(x), factor = args[1].v_float64;
  if (x->device.device_type == kDLCPU) return data[2] *= factor, 0;
  void *on = TVMFFIEnvGetStream(x->device.device_type, x->device.device_id);
  CHECK(!sim->launch("multiply", on, (void *[]){&data, &factor}));
  return 0;
}

static int call_multiply(float factor) {
  TVMFFIObjectHandle function;
  TVMFFIAny args[] = {TenonAnyObject(tensor), TenonAnyFloat(factor)}, result;
  CHECK_OK(TVMFFIFunctionGetGlobal(BYTES("multiply"), &function));
  int status = TenonStreamCall(stream, function, args, 2, &result);
  TVMFFIObjectDecRef(function);
  return status;
}

static void fill(float value) { CHECK_OK(TenonStreamFill(stream, tensor, &value, sizeof value)); }

static void a_nan_is_found_in_the_stream_s_order(void) {
  TVMFFIObjectHandle region = BEGIN("check=nan");
  fill(1);
  CHECK_OK(call_multiply(1e30f));
  CHECK_FAILS(call_multiply(1e30f), "FloatingPointError",
              "`multiply` put inf in argument #0, first at index [2]");
  end_region(region);
}

static void check_replay(const char *call, TVMFFIAny on, const char *verdict) {
  TVMFFIAny none = TenonAnyNone(), answer, word;
  CHECK_OK(CALL(&answer, "tenon.DumpReplay", TenonAnyString(call), on,
                TenonAnyString(KERNEL("suspects")), none, none));
  CHECK_OK(TenonArrayGet(answer.v_obj, 0, &word));
  CHECK_TEXT(&word, verdict);
  TenonAnyRelease(&word), TenonAnyRelease(&answer);
}

static void a_dump_replays_on_any_device(void) {
  TVMFFIObjectHandle region = BEGIN("dump=dump");
  fill(3);
  CHECK_OK(call_multiply(2));
  end_region(region);
  float after[4];
  FILE *file = fopen("dump/00000001/result.safetensors", "r");
  CHECK(file && !fseek(file, -(long)sizeof after, SEEK_END) && fread(after, sizeof after, 1, file));
  CHECK(after[0] == 3 && after[2] == 6 && !fclose(file));
  check_replay("dump/00000001", TenonAnyNone(), "same");
  check_replay("dump/00000001", TenonAnyDevice((DLDevice){device.device_type, 1}), "same");
  check_replay("dump/00000001", TenonAnyDevice((DLDevice){kDLCPU, 0}), "same");
}

static void the_trace_has_device_time_and_no_call_waits_for_it(void) {
  TVMFFIObjectHandle region = BEGIN("trace=trace");
  int64_t waits = sim->counters().syncs;
  for (int i = 0; i < 5; ++i) CHECK_OK(call_multiply(1));
  CHECK(sim->counters().syncs == waits);
  end_region(region);
  CHECK(count_in("trace", "\"cat\":\"call\"") == 5 && count_in("trace", "\"cat\":\"gpu\"") == 5);
  CHECK(count_in("trace", "thread_name") == 1);
}

static int record(TVMFFIObjectHandle unused, void *factor) {
  return (void)unused, call_multiply(*(float *)factor) || call_multiply(*(float *)factor);
}

static void no_capture_is_harmed(void) {
  capture_notices();
  TVMFFIObjectHandle region = BEGIN("check=all", "trace=trace", "dump=captured");
  TVMFFIObjectHandle graph;
  CHECK_OK(TenonGraphCapture(stream, record, &(float){NAN}, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  fill(1);
  CHECK_OK(TenonStreamSynchronize(stream));
  TVMFFIObjectDecRef(graph);

  /* The host's own capture, of which Tenon is not told. */
  sim->set_current(0, true);
  void *theirs = sim->stream_create(0, false), *outer;
  TVMFFIAny result;
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, 0, theirs, &outer));
  CHECK(!sim->capture_begin(theirs, SIM_GLOBAL));
  CHECK_OK(CALL(&result, "multiply", TenonAnyObject(tensor), TenonAnyFloat(1)));
  CHECK(!sim->capture_end(theirs, 1));
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, 0, outer, NULL));
  CHECK(!sim->stream_destroy(theirs));

  /* Another thread's, during which this one's calls are still checked. */
  sim->foreign_capture_begin(0);
  CHECK_FAILS(call_multiply(NAN), "FloatingPointError", "put NaN");
  CHECK(!sim->foreign_capture_end());
  end_region(region);
  CHECK(count_in("stderr", "tenon: ") == 1 && count_in("stderr", "captures are not checked") == 1);
  check_replay("captured/00000001", TenonAnyNone(), "skipped");
}

/* store(x, i, value), a kernel of an image. An index of 13 faults. */
static int simulated_store(const SimLaunch *launch) {
  int32_t at = *(int32_t *)launch->args[1];
  if (at == 13) return 700;
  *(float *)launch->memory(*(float **)launch->args[0] + at, 4) = *(float *)launch->args[2];
  return 0;
}

static int launch_store(int at, float value) {
  size_t size;
  void *bytes = sim->image("store", true, &size);
  TVMFFIObjectHandle image, kernel;
  CHECK_OK(TenonImageLoad(device.device_type, 0, bytes, size, &image));
  CHECK_OK(TenonImageGetKernel(image, "store", "pointer,int32,float32", &kernel));
  TVMFFIAny args[] = {TenonAnyObject(tensor), TenonAnyInt(at), TenonAnyFloat(value)};
  TenonLaunchConfig config = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  int status = TenonKernelLaunch(kernel, stream, &config, args, 3);
  TVMFFIObjectDecRef(kernel), TVMFFIObjectDecRef(image), free(bytes);
  return status;
}

static void check_elements(float first, float second, float third, float fourth) {
  float now[4];
  DLTensor view = TenonDLTensor(now, F32, 1, (int64_t[]){4});
  TVMFFIObjectHandle target;
  CHECK_OK(TenonTensorWrap(&view, 0, NULL, NULL, &target));
  CHECK_OK(TenonStreamCopy(stream, tensor, target) || TenonStreamSynchronize(stream));
  CHECK(now[0] == first && now[1] == second && now[2] == third && now[3] == fourth);
  TVMFFIObjectDecRef(target);
}

static void a_launch_is_seen_as_a_call(void) {
  TVMFFIObjectHandle region = BEGIN("check=nan,bounds", "log=launches", "dump=launched");
  fill(1);
  CHECK_OK(launch_store(3, 5));
  CHECK_OK(call_multiply(2));
  CHECK_FAILS(launch_store(5, 0), "RuntimeError",
              "`store` wrote outside argument #0, up to 8 bytes (2 elements) past its end");
  check_elements(1, 1, 2, 5);
  CHECK_FAILS(launch_store(1, NAN), "FloatingPointError", "`store` put NaN in argument #0");
  end_region(region);
  CHECK(count_in("launches", "> store(float32[4]") == 3);
  check_replay("launched/00000001", TenonAnyNone(), "skipped");
}

static void a_summary_has_device_time(void) {
  TVMFFIObjectHandle region = BEGIN("summary=1");
  for (int i = 0; i < 3; ++i) CHECK_OK(launch_store(0, 1));
  TVMFFIAny answer, rows;
  CHECK_OK(CALL(&answer, "tenon.ObserveSummary", TenonAnyObject(region)));
  end_region(region);
  CHECK_OK(TenonArrayGet(answer.v_obj, 1, &rows));
  const char *text = TenonAnyGetText(&rows).data;
  CHECK(strstr(text, "{\"function\":\"store\",\"host\":{\"calls\":3,"));
  CHECK(strstr(text, "\"device\":{\"calls\":3,"));
  TenonAnyRelease(&rows), TenonAnyRelease(&answer);
}

static void a_fault_names_its_kernel(void) {
  TVMFFIObjectHandle region = BEGIN("check=sync");
  CHECK_OK(call_multiply(1));
  CHECK_FAILS(call_multiply(0), "RuntimeError", "the device failed during `multiply`: ");
  sim->set("sticky", 0);
  CHECK_FAILS(launch_store(13, 0), "RuntimeError", "the device failed during `store`: ");
  sim->set("sticky", 0);
  end_region(region);
}

int main(void) {
  enter_scratch_folder();
  CHECK_OK(TenonDeviceDefault(&device));
  int is_cuda = device.device_type == kDLCUDA;
  sim = sim_open(getenv(is_cuda ? "TENON_CUDA_LIBRARY" : "TENON_HIP_LIBRARY"));
  sim->define_kernel("multiply", "pf", simulated_multiply);
  sim->define_kernel("store", "pif", simulated_store);
  TVMFFIObjectHandle function = make_function(multiply, NULL, NULL);
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("multiply"), function, 0));
  DLTensor prototype = TenonDLTensor(NULL, F32, 1, (int64_t[]){4});
  prototype.device = device;
  CHECK_OK(TenonTensorEmpty(&prototype, &tensor));
  CHECK_OK(TenonStreamCreate(device.device_type, 0, &stream));

  a_nan_is_found_in_the_stream_s_order();
  a_dump_replays_on_any_device();
  the_trace_has_device_time_and_no_call_waits_for_it();
  a_launch_is_seen_as_a_call();
  a_summary_has_device_time();
  no_capture_is_harmed();
  a_fault_names_its_kernel();

  TVMFFIObjectDecRef(stream), TVMFFIObjectDecRef(tensor), TVMFFIObjectDecRef(function);
  return leave_scratch_folder();
}

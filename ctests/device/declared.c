/* A signature says on which device a call works, and which of its tensors the host uses. */
#include "device.h"

static Handle declare(Handle function, const char *signature) {
  Handle declared;
  CHECK_OK(TenonFunctionDeclare(function, signature, &declared));
  return declared;
}

static float seen;

/* Notes the first element of its first argument. */
PACKED(look) {
  seen = *(float *)TenonAnyGetData(&args[0]);
  return 0;
}

PACKED(negate) {
  float *x = TenonAnyGetData(&args[0]);
  *x = -*x;
  return 0;
}

static void the_host_reads_an_argument_after_the_copy_that_fills_it(void) {
  Handle function = make_function(look, NULL, NULL);
  Handle beside_gpu = declare(function, "n: float32[1] host, x: float32[_]");
  Handle on_cpu = declare(function, "cpu: n: float32[1]");
  Handle x = ramp(device, 1, 0);
  Handle n = pinned(1);
  TVMFFIAny result = TenonAnyNone();

  fill_with(stream, x, 1);
  CHECK_OK(TenonStreamCopy(stream, x, n));
  CHECK_OK(call_on(stream, beside_gpu, ARGS(OBJECT(n), OBJECT(x))));
  CHECK(seen == 1);

  fill_with(stream, x, 2);
  CHECK_OK(TenonStreamCopy(stream, x, n));
  CHECK_OK(call_on(stream, on_cpu, ARGS(OBJECT(n))));
  CHECK(seen == 2);

  fill_with(stream, x, 3);
  CHECK_OK(TenonStreamCopy(stream, x, n));
  TVMFFIAny args[] = {OBJECT(n), OBJECT(x)};
  CHECK_OK(TenonStreamCallStaged(stream, beside_gpu, args, NULL, COUNT(args), &result));
  CHECK(seen == 3);

  Handle graph;
  fill_with(stream, x, 4);
  CHECK_OK(TenonStreamCopy(stream, x, n));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(call_on(stream, beside_gpu, args, COUNT(args)));
  fill_with(stream, x, 5);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(seen == 4 && holds(x, 5, 0));
  RELEASE(function, beside_gpu, on_cpu, x, n, graph);
}

static void the_host_writes_an_argument_after_the_copy_that_reads_it(void) {
  Handle function = make_function(negate, NULL, NULL);
  Handle declared = declare(function, "inout n: float32[1]");
  Handle x = empty_on(stream, 1);
  Handle n = pinned(1);
  floats(n)[0] = 1;
  CHECK_OK(TenonStreamCopy(stream, n, x));
  CHECK_OK(call_on(stream, declared, ARGS(OBJECT(n))));
  CHECK(holds(x, 1, 0) && floats(n)[0] == -1);
  RELEASE(function, declared, x, n);
}

/* With no stream for the tensors' device, the kernel would launch on its default one, unordered. */
static void a_call_on_another_device_s_stream_needs_one_for_its_tensors(DLDevice other) {
  Handle declared = declare(axpy, "x: float32[n], inout y: float32[n], a: float");
  Handle wrong = new_stream(other);
  Handle x = empty_on(stream, 4);
  fill_with(stream, x, 1);
  TVMFFIAny args[] = {OBJECT(x), OBJECT(x), TenonAnyFloat(1)};
  CHECK_FAILS(call_on(wrong, declared, args, COUNT(args)), "ValueError", "but the stream is on");

  Handle own = new_stream(device);
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, native(own), NULL));
  CHECK_OK(call_on(wrong, declared, args, COUNT(args)));
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, NULL, NULL));
  CHECK(holds(x, 2, 0));
  RELEASE(declared, wrong, own, x);
}

static void a_call_runs_where_its_tensors_are(void) {
  if (is_gpu) a_call_on_another_device_s_stream_needs_one_for_its_tensors(HOST);
  if (sim) a_call_on_another_device_s_stream_needs_one_for_its_tensors(numbered(1));
}

/* Returns a new tensor like its argument. */
PACKED(allocate_like) {
  Handle made;
  CHECK_OK(TVMFFIEnvTensorAlloc(TenonAnyGetTensor(&args[0]), &made));
  *result = OBJECT(made);
  return 0;
}

static void a_capture_reuses_the_results_that_declared_kernels_have_read(void) {
  enum { MIB = 1 << 20, LAYERS = 16 };
  if (!is_gpu) return;
  Handle function = make_function(allocate_like, NULL, NULL);
  Handle layer = declare(function, "x: float32[n]");
  Handle x = empty_on(stream, MIB / sizeof(float));
  CHECK_OK(TenonGraphBegin(stream));
  for (int i = 0; i < LAYERS; ++i) {
    TVMFFIAny y = TenonAnyNone();
    CHECK_OK(TenonStreamCall(stream, layer, ARGS(OBJECT(x)), &y));
    RELEASE(x);
    x = y.v_obj;
  }
  fill_with(stream, x, 0);
  Handle graph;
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK(memory_size(device, "used") < LAYERS / 2 * MIB);
  RELEASE(function, layer, x, graph);
}

int main(void) {
  open_device();
  run(the_host_reads_an_argument_after_the_copy_that_fills_it);
  run(the_host_writes_an_argument_after_the_copy_that_reads_it);
  run(a_call_runs_where_its_tensors_are);
  run(a_capture_reuses_the_results_that_declared_kernels_have_read);
  return close_device();
}

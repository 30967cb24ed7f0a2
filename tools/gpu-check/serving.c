/* Memory and streams as a server uses them, behind kernels that are slow on purpose: a missing
 * dependency gives old numbers, and a needless wait finds the slow kernel done.
 * Usage: TEST IMAGE_FILE */
#include "harness.h"

typedef TVMFFIObjectHandle Handle;

/* Seconds. BRIEF lets the host get ahead of the GPU, and LONG outlasts a whole loop on the host. */
static const double BRIEF = 0.2, LONG = 3;

static void add_after(double seconds, Handle on, Handle tensor, double value) {
  TVMFFIAny args[] = {TenonAnyObject(tensor), TenonAnyInt(N), TenonAnyFloat(value),
                      TenonAnyInt(seconds * 1e9)};
  const char *parameters = "pointer, int32, float32, int64";
  CHECK_OK(launch(on, "add_slowly", parameters, EVERY_ELEMENT, args, COUNT(args)));
}

static Handle new_stream(void) {
  Handle made;
  CHECK_OK(TenonStreamCreate(kDLCUDA, 0, &made));
  return made;
}

static Handle filled(Handle on, int64_t count, float value) {
  DLTensor prototype = *TVMFFITensorGetDLTensorPtr(on_gpu);
  prototype.shape = &count;
  prototype.strides = NULL;
  Handle made;
  CHECK_OK(TenonStreamEmpty(on, &prototype, &made));
  CHECK_OK(TenonStreamFill(on, made, &value, sizeof value));
  return made;
}

static void order(Handle first, Handle second) {
  Handle event;
  CHECK_OK(TenonEventCreate(kDLCUDA, 0, &event));
  CHECK_OK(TenonEventRecord(event, first));
  CHECK_OK(TenonStreamWaitEvent(second, event));
  TVMFFIObjectDecRef(event);
}

/* Records an event through the driver, so that Tenon cannot have queried it already. */
static CUevent mark(CUstream on) {
  CUevent event;
  CHECK_OK(TenonDeviceSetCurrent(kDLCUDA, 0));
  CHECK(!DRIVER(cuEventCreate)(&event, 0));
  CHECK(!DRIVER(cuEventRecord)(event, on));
  return event;
}

/* Makes and drops a temporary each round: small ones of three sizes, then a very large one. */
static void serve(Handle on, int rounds) {
  static const int64_t small[] = {1 << 10, 1 << 18, 1 << 21};
  for (int i = 0; i < rounds; i++) {
    int64_t count = i == rounds - 1 ? 75 << 20 : small[i % COUNT(small)];
    TVMFFIObjectDecRef(filled(on, count, 1));
    CHECK_OK(TenonStreamSynchronize(on));
  }
}

static void test_no_device_wait(void) {
  Handle server = new_stream();
  serve(server, 4);
  add_after(LONG, stream, on_gpu, 1);
  CUevent slow_kernel_done = mark(native(stream));
  serve(server, 60);
  CHECK(DRIVER(cuEventQuery)(slow_kernel_done) == CUDA_ERROR_NOT_READY);
  check_gpu(on_gpu, 1, 1);
  TVMFFIObjectDecRef(server);
}

/* A block that is dropped while another stream's kernel still writes to it. */
static void test_reuse_in_order(void) {
  Handle other = new_stream();
  for (int round = 0; round < 3; round++) {
    Handle dropped = filled(stream, N, 1);
    add_after(BRIEF, other, dropped, 100);
    CHECK_OK(TenonStreamCopy(other, dropped, on_gpu));
    TVMFFIObjectDecRef(dropped);
    Handle next = filled(stream, N, 2);
    order(other, stream);
    check_gpu(next, 2, 0);
    check_gpu(on_gpu, 101, 0);
    TVMFFIObjectDecRef(next);
  }
  TVMFFIObjectDecRef(other);
}

static void test_fork_and_join(void) {
  Handle side = new_stream();
  add_after(0, stream, on_gpu, 0);
  CHECK_OK(TenonGraphBegin(stream));
  Handle scratch = filled(stream, N, 0);
  CHECK_OK(TenonStreamCopy(stream, on_gpu, scratch));
  order(stream, side);
  add_after(BRIEF, side, scratch, 5);
  order(side, stream);
  CHECK_OK(TenonStreamCopy(stream, scratch, on_gpu));
  TVMFFIObjectDecRef(scratch);
  Handle graph;
  CHECK_OK(TenonGraphEnd(stream, &graph));
  for (int launches = 0; launches < 3; launches++) {
    check_gpu(on_gpu, 5 * launches, 1);
    CHECK_OK(TenonGraphLaunch(graph, stream));
  }
  TVMFFIObjectDecRef(graph);
  TVMFFIObjectDecRef(side);
}

/* A second reader is done while the first is still behind a slow kernel. */
static void test_readers_overlap(void) {
  Handle other = new_stream();
  Handle weights = filled(stream, N, 3);
  Handle copy = filled(other, N, 0);
  CHECK_OK(TenonStreamSynchronize(stream));
  add_after(LONG, stream, on_gpu, 1);
  CUevent slow_kernel_done = mark(native(stream));
  CHECK_OK(TenonStreamCopy(stream, weights, on_gpu));
  CHECK_OK(TenonStreamCopy(other, weights, copy));
  CHECK_OK(TenonStreamSynchronize(other));
  CHECK(DRIVER(cuEventQuery)(slow_kernel_done) == CUDA_ERROR_NOT_READY);
  /* A write waits for the first reader too. */
  CHECK_OK(TenonStreamFill(other, weights, &(float){-1}, sizeof(float)));
  CHECK_OK(TenonStreamSynchronize(other));
  check_gpu(on_gpu, 3, 0);
  TVMFFIObjectDecRef(weights);
  TVMFFIObjectDecRef(copy);
  TVMFFIObjectDecRef(other);
}

/* An upload returns while its stream is busy, and a download elsewhere gets the last write. */
static void test_upload(void) {
  Handle other = new_stream();
  Handle array, uploaded, downloaded;
  static float pageable[N];
  DLTensor described = TenonDLTensor(pageable, TenonDataType(kDLFloat, 32), 1, &(int64_t){N});
  CHECK_OK(TenonTensorWrap(&described, 0, NULL, NULL, &array));
  CHECK_OK(TenonStreamUpload(other, array, &uploaded)); /* its first segments */
  TVMFFIObjectDecRef(uploaded);
  add_after(LONG, other, on_gpu, 1);
  CUevent slow_kernel_done = mark(native(other));
  pageable[0] = 7;
  CHECK_OK(TenonStreamUpload(other, array, &uploaded));
  pageable[0] = -1;
  CHECK(DRIVER(cuEventQuery)(slow_kernel_done) == CUDA_ERROR_NOT_READY);
  CHECK_OK(TenonStreamDownload(stream, uploaded, &downloaded));
  CHECK(*(float *)TVMFFITensorGetDLTensorPtr(downloaded)->data == 7);
  Handle held[] = {other, array, uploaded, downloaded};
  for (int i = 0; i < COUNT(held); i++) TVMFFIObjectDecRef(held[i]);
}

static size_t free_bytes(void) {
  size_t available, total;
  CHECK_OK(TenonDeviceSetCurrent(kDLCUDA, 0));
  CHECK(!DRIVER(cuMemGetInfo)(&available, &total));
  return available;
}

/* By the driver's own count: 32 temporaries of 32 MiB, one alive at a time. */
static void test_graph_memory(void) {
  Handle graph;
  size_t before = free_bytes();
  CHECK_OK(TenonGraphBegin(stream));
  for (int layer = 0; layer < 32; layer++) TVMFFIObjectDecRef(filled(stream, 8 << 20, layer));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  size_t taken = before - free_bytes();
  printf("the graph takes %zu MiB\n", taken >> 20);
  CHECK(taken <= 64 << 20);
  TVMFFIObjectDecRef(graph);
}

static void test_priority(void) {
  Handle urgent;
  int priority;
  CHECK_OK(TenonStreamCreateWithPriority(kDLCUDA, 0, -1, &urgent));
  CHECK(!DRIVER(cuStreamGetPriority)(native(urgent), &priority));
  CHECK(priority == -1);
  add_after(BRIEF, urgent, on_gpu, 1);
  order(urgent, stream);
  check_gpu(on_gpu, 1, 1);
  TVMFFIObjectDecRef(urgent);
}

static Handle wrap(CUstream of) {
  Handle wrapped;
  CHECK_OK(TenonStreamWrap(kDLCUDA, 0, of, NULL, NULL, &wrapped));
  return wrapped;
}

static void test_green_context(void) {
  CUdevResource whole, part;
  CUdevResourceDesc description;
  CUgreenCtx context;
  CUstream of_context;
  CHECK(!DRIVER(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(!DRIVER(cuDevSmResourceSplitByCount)(&part, &(unsigned){1}, &whole, NULL, 0, 16));
  CHECK(!DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1));
  CHECK(!DRIVER(cuGreenCtxCreate)(&context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  CHECK(!DRIVER(cuGreenCtxStreamCreate)(&of_context, context, CU_STREAM_NON_BLOCKING, 0));

  Handle green = wrap(of_context);
  Handle made = filled(green, N, 1);
  add_after(BRIEF, green, made, 2);
  CHECK_OK(TenonStreamCopy(green, made, on_gpu));
  order(green, stream);
  check_gpu(on_gpu, 3, 0);
  TVMFFIObjectDecRef(made);
  TVMFFIObjectDecRef(green);
}

static void test_wrapped_release(void) {
  CUstream theirs;
  CHECK_OK(TenonDeviceSetCurrent(kDLCUDA, 0));
  CHECK(!DRIVER(cuStreamCreate)(&theirs, CU_STREAM_NON_BLOCKING));
  Handle wrapped = wrap(theirs);
  add_after(LONG, wrapped, on_gpu, 1);
  CUevent slow_kernel_done = mark(theirs);
  TVMFFIObjectDecRef(wrapped);
  CHECK(DRIVER(cuEventQuery)(slow_kernel_done) == CUDA_ERROR_NOT_READY);
  CHECK(!DRIVER(cuStreamSynchronize)(theirs));
  CHECK(!DRIVER(cuStreamDestroy)(theirs));
  check_gpu(on_gpu, 1, 1);
}

int main(int argc, char **argv) {
  static const Test tests[] = {TEST(no_device_wait),  TEST(reuse_in_order), TEST(fork_and_join),
                               TEST(readers_overlap), TEST(upload),         TEST(graph_memory),
                               TEST(priority),        TEST(green_context),  TEST(wrapped_release)};
  return run_named(tests, COUNT(tests), argc, argv);
}

/* Runs the kernels of kernels.cu through Tenon on cuda:0. Usage: report | TEST IMAGE_FILE */
#include "harness.h"

static int add(TenonLaunchConfig config, double value) {
  TVMFFIAny args[] = {TenonAnyObject(on_gpu), TenonAnyInt(N), TenonAnyFloat(value)};
  return launch(stream, "add", "pointer, int32, float32", config, args, COUNT(args));
}

static void test_launch(void) {
  CHECK_OK(add(EVERY_ELEMENT, 0.5));
  check_gpu(on_gpu, 0.5f, 1);
  TenonLaunchConfig too_wide = {.grid = {1, 1, 1}, .block = {2048, 1, 1}};
  CHECK_FAILS(add(too_wide, 1), NULL, "");
  check_gpu(on_gpu, 0.5f, 1);
}

static void test_shared_memory(void) {
  TenonLaunchConfig config = {.grid = {1, 1, 1}, .block = {BLOCK, 1, 1}, N * sizeof(float)};
  TVMFFIAny args[] = {TenonAnyObject(on_gpu), TenonAnyInt(N)};
  CHECK_OK(launch(stream, "reverse", "pointer, int32", config, args, COUNT(args)));
  check_gpu(on_gpu, N - 1, -1);
}

static void test_cluster(void) {
  TVMFFIObjectHandle properties;
  TVMFFIAny major;
  CHECK_OK(TenonDeviceProperties(kDLCUDA, 0, &properties));
  CHECK_OK(CALL(&major, "ffi.MapGetItem", TenonAnyObject(properties),
                TenonAnyString("capability_major")));
  TVMFFIObjectDecRef(properties);
  if (major.v_int64 < 9) SKIP("clusters need compute capability 9.0");

  TenonLaunchAttribute cluster = {kTenonLaunchCluster, {2, 1, 1}};
  TenonLaunchConfig config = EVERY_ELEMENT;
  config.num_attributes = 1;
  config.attributes = &cluster;
  CHECK_OK(add(config, 2));
  check_gpu(on_gpu, 2, 1);
  /* Only a driver that saw the attribute refuses this. */
  cluster.value[0] = 5;
  CHECK_FAILS(add(config, 2), NULL, "");
}

static void test_graph(void) {
  TVMFFIObjectHandle graph;
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonStreamCopy(stream, on_host, on_gpu));
  CHECK_OK(add(EVERY_ELEMENT, 3));
  CHECK_OK(TenonStreamCopy(stream, on_gpu, on_host));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  check_host(0, 1);
  for (int step = 1; step <= 3; step++) {
    for (int i = 0; i < N; i++) host[i] = i * step;
    CHECK_OK(TenonGraphLaunch(graph, stream));
    check_host(3, step);
  }
  TVMFFIObjectDecRef(graph);
}

/* Waits for a capturing stream behind Tenon's back, as a faulty kernel library would. */
static void test_broken_capture(void) {
  const Sim *sim = sim_open(getenv("TENON_CUDA_LIBRARY"));
  TVMFFIObjectHandle graph;
  CHECK_OK(TenonDeviceSetCurrent(kDLCUDA, 0));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(add(EVERY_ELEMENT, 100));
  CHECK(DRIVER(cuStreamSynchronize)(native(stream)) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  if (sim) CHECK(sim->take_violations() == 1);
  CHECK_FAILS(TenonGraphEnd(stream, &graph), "RuntimeError", "(901)");
  check_gpu(on_gpu, 0, 1);
  test_graph();
}

static void test_sticky_error(void) {
  TenonLaunchConfig one = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  CHECK_OK(launch(stream, "write_at", "int64", one, (TVMFFIAny[]){TenonAnyInt(0)}, 1));
  CHECK_FAILS(TenonStreamSynchronize(stream), "RuntimeError", "(700)");
  CHECK_FAILS(TenonStreamCopy(stream, on_gpu, on_host), "RuntimeError", "(700)");
}

static void report(void) {
  DLDevice device;
  TVMFFIAny value = TenonAnyNone();
  CHECK_OK(TenonDeviceReport(&value));
  TVMFFIByteArray text = TenonAnyGetText(&value);
  printf("%.*s\n", (int)text.size, text.data);
  TenonAnyRelease(&value);
  CHECK_OK(TenonDeviceDefault(&device));
  CHECK(device.device_type != kDLCPU);
}

int main(int argc, char **argv) {
  static const Test tests[] = {TEST(launch), TEST(shared_memory),  TEST(cluster),
                               TEST(graph),  TEST(broken_capture), TEST(sticky_error)};
  if (argc == 2 && !strcmp(argv[1], "report")) {
    report();
    return 0;
  }
  return run_named(tests, COUNT(tests), argc, argv);
}

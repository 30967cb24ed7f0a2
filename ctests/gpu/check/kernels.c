/* Runs the kernels of kernels.cu through Tenon on cuda:0. Usage: report | TEST IMAGE_FILE */
#include "check.h"
#include "sim.h"

enum { N = 24 * 1024, BLOCK = 256 }; /* N floats take 96 KiB, which needs the opt-in */

static TVMFFIObjectHandle stream, image, on_gpu, on_host;
static float *host; /* pinned, so that a graph can copy it */

static void load_image(const char *path) {
  static char bytes[1 << 20];
  FILE *file = fopen(path, "rb");
  CHECK(file);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  CHECK(feof(file) && !fclose(file));
  CHECK_OK(TenonImageLoad(kDLCUDA, 0, bytes, size, &image));
}

static void set_up(void) {
  int64_t shape[] = {N};
  DLTensor prototype = TenonDLTensor(NULL, TenonDataType(kDLFloat, 32), 1, shape);
  prototype.device.device_type = kDLCUDA;
  CHECK_OK(TenonStreamCreate(kDLCUDA, 0, &stream));
  CHECK_OK(TenonTensorEmpty(&prototype, &on_gpu));
  CHECK_OK(TenonTensorEmptyPinned(&prototype, &on_host));
  host = TenonDLTensorData(TVMFFITensorGetDLTensorPtr(on_host));
  for (int i = 0; i < N; i++) host[i] = i;
  CHECK_OK(TenonStreamCopy(stream, on_host, on_gpu));
  CHECK_OK(TenonStreamSynchronize(stream));
}

static int launch(const char *name, const char *parameters, TenonLaunchConfig config,
                  const TVMFFIAny *args, int32_t count) {
  TVMFFIObjectHandle kernel;
  CHECK_OK(TenonImageGetKernel(image, name, parameters, &kernel));
  int status = TenonKernelLaunch(kernel, stream, &config, args, count);
  TVMFFIObjectDecRef(kernel);
  return status;
}

static const TenonLaunchConfig EVERY_ELEMENT = {.grid = {N / BLOCK, 1, 1}, .block = {BLOCK, 1, 1}};

static int add(TenonLaunchConfig config, double value) {
  TVMFFIAny args[] = {TenonAnyObject(on_gpu), TenonAnyInt(N), TenonAnyFloat(value)};
  return launch("add", "pointer, int32, float32", config, args, COUNT(args));
}

static void check_host(float first, float step) {
  CHECK_OK(TenonStreamSynchronize(stream));
  for (int i = 0; i < N; i++) CHECK(host[i] == first + i * step);
}

static void check_gpu(float first, float step) {
  CHECK_OK(TenonStreamCopy(stream, on_gpu, on_host));
  check_host(first, step);
}

static void test_launch(void) {
  CHECK_OK(add(EVERY_ELEMENT, 0.5));
  check_gpu(0.5f, 1);
  TenonLaunchConfig too_wide = {.grid = {1, 1, 1}, .block = {2048, 1, 1}};
  CHECK_FAILS(add(too_wide, 1), NULL, "");
  check_gpu(0.5f, 1);
}

static void test_shared_memory(void) {
  TenonLaunchConfig config = {.grid = {1, 1, 1}, .block = {BLOCK, 1, 1}, N * sizeof(float)};
  TVMFFIAny args[] = {TenonAnyObject(on_gpu), TenonAnyInt(N)};
  CHECK_OK(launch("reverse", "pointer, int32", config, args, COUNT(args)));
  check_gpu(N - 1, -1);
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
  check_gpu(2, 1);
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
  const char *simulator = getenv("TENON_CUDA_LIBRARY");
  void *driver = dlopen(simulator ? simulator : "libcuda.so.1", RTLD_NOW);
  int (*synchronize)(void *) = (int (*)(void *))dlsym(driver, "cuStreamSynchronize");
  TVMFFIStreamHandle native;
  TVMFFIObjectHandle graph;
  CHECK_OK(TenonDeviceSetCurrent(kDLCUDA, 0));
  CHECK_OK(TenonStreamGetNative(stream, &native));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(add(EVERY_ELEMENT, 100));
  CHECK(synchronize(native) == 900);
  if (simulator) CHECK(sim_open(simulator)->take_violations() == 1);
  CHECK_FAILS(TenonGraphEnd(stream, &graph), "RuntimeError", "(901)");
  check_gpu(0, 1);
  test_graph();
}

static void test_sticky_error(void) {
  TenonLaunchConfig one = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  CHECK_OK(launch("write_at", "int64", one, (TVMFFIAny[]){TenonAnyInt(0)}, 1));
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
  CHECK(device.device_type == kDLCUDA);
}

int main(int argc, char **argv) {
#define TEST(name) {#name, test_##name}
  static const struct {
    const char *name;
    void (*body)(void);
  } tests[] = {TEST(launch), TEST(shared_memory),  TEST(cluster),
               TEST(graph),  TEST(broken_capture), TEST(sticky_error)};
  if (argc == 2 && !strcmp(argv[1], "report")) return report(), 0;
  for (int i = 0; argc == 3 && i < COUNT(tests); i++) {
    if (strcmp(argv[1], tests[i].name)) continue;
    load_image(argv[2]);
    set_up();
    tests[i].body();
    TVMFFIObjectHandle held[] = {image, on_gpu, on_host, stream};
    for (int j = 0; j < COUNT(held); j++) TVMFFIObjectDecRef(held[j]);
    return 0;
  }
  return fprintf(stderr, "usage: kernels report | TEST IMAGE_FILE\n"), 2;
}

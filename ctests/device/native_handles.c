/* The way down to the driver. */
#include "device.h"

static void *driver;
#define DRIVER(cuda, hip, acl, ...) ((int (*)(__VA_ARGS__))dlsym(driver, by_vendor(cuda, hip, acl)))

PACKED(wait_for_native_event) {
  return DRIVER("cuEventSynchronize", "hipEventSynchronize", "aclrtSynchronizeEvent",
                void *)(args[0].v_ptr);
}

PACKED(launch_native_graph) {
  return DRIVER("cuGraphLaunch", "hipGraphLaunch", "aclmdlRIExecuteAsync", void *,
                void *)(args[0].v_ptr, environment());
}

PACKED(find_native_kernel) {
  void *found = NULL;
  if (is_ascend) {
    CHECK_OK(DRIVER("", "", "aclrtBinaryGetFunction", void *, char *, void **)(args[0].v_ptr,
                                                                               "axpy", &found));
  } else {
    CHECK_OK(DRIVER("cuModuleGetFunction", "hipModuleGetFunction", "", void **, void *,
                    char *)(&found, args[0].v_ptr, "axpy"));
  }
  CHECK(found == args[1].v_ptr);
  return 0;
}

static void the_driver_can_wait_for_an_event(void) {
  Handle x = ramp(device, 8, 3), host = pinned(8), event = new_event();
  void *handle = NULL;
  CHECK_OK(TenonStreamCopy(stream, x, host) || TenonEventRecord(event, stream));
  CHECK_OK(TenonEventGetNative(event, &handle));
  if (is_gpu) CHECK_OK(call_packed(stream, wait_for_native_event, ARGS(TenonAnyPointer(handle))));
  CHECK(handle && floats(host)[7] == 10);
  CHECK_FAILS(TenonEventGetNative(stream, &handle), "TypeError", "tenon.Event");
  RELEASE(x, host, event);
}

static void the_driver_can_launch_a_graph(void) {
  Handle x = ramp(device, 8, 0), graph;
  void *handle = &handle;
  const char *upload = by_vendor("cuGraphUpload", "hipGraphUpload", NULL);
  int64_t uploads = sim && upload ? sim->calls(upload) : 0;
  CHECK_OK(TenonGraphBegin(stream) || call_axpy(stream, x, x, 1) || TenonGraphEnd(stream, &graph));
  CHECK(!sim || !upload || sim->calls(upload) == uploads + 1);
  CHECK_OK(TenonGraphGetNative(graph, &handle));
  CHECK(!handle == !is_gpu);
  if (is_gpu) CHECK_OK(call_packed(stream, launch_native_graph, ARGS(TenonAnyPointer(handle))));
  CHECK(holds(x, 0, is_gpu ? 2 : 1));
  RELEASE(x, graph);
}

static void the_driver_finds_the_same_kernel_in_an_image(void) {
  Handle image = load_image(device), kernel;
  void *module, *function;
  CHECK_OK(TenonImageGetKernel(image, "axpy", "pointer, pointer, float32, int32", &kernel));
  CHECK_OK(TenonImageGetNative(image, &module) || TenonKernelGetNative(kernel, &function));
  CHECK_OK(call_packed(stream, find_native_kernel,
                       ARGS(TenonAnyPointer(module), TenonAnyPointer(function))));
  RELEASE(image, kernel);
}

static void a_gpu_has_a_pci_id(void) {
  Handle properties;
  TVMFFIAny key = TenonAnyString("pci_bus_id"), id;
  CHECK_OK(TenonDeviceProperties(device.device_type, device.device_id, &properties));
  CHECK_OK(TenonMapGet(properties, &key, &id));
  TVMFFIByteArray text = TenonAnyGetText(&id);
  if (!is_gpu || is_ascend) {
    CHECK(text.size == 0);
  } else if (sim) {
    CHECK_TEXT(&id, "0000:1a:00.0");
  } else {
    CHECK(bytes_contain(text, ":") && bytes_contain(text, "."));
  }
  TenonAnyRelease(&id);
  RELEASE(properties);
}

int main(void) {
  open_device();
  if (is_gpu) driver = device.device_type == kDLCUDA ? cuda_library : dlopen(driver_file(), RTLD_NOW);
  if (is_gpu && !sim && device.device_type == kDLROCM) driver = hip_open();
  run(the_driver_can_wait_for_an_event);
  run(the_driver_can_launch_a_graph);
  if (is_gpu) run(the_driver_finds_the_same_kernel_in_an_image);
  run(a_gpu_has_a_pci_id);
  return close_device();
}

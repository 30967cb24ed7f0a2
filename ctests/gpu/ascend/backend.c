/* What the Ascend back end does that the device suite does not ask of every device. */
#include <elf.h>

#include "device/device.h"
#include "ascend/acl.h"
#include "ascend/chips.h"

#define ACL(name) ((__typeof__(&name))dlsym(acl, #name))
#define EXTENSION ((DLDevice){kDLExtDev, 0})

static void *acl;

static void errors_have_the_name_the_message_and_the_code(void) {
  Handle none;
  sim->fail("aclrtCreateStream", 1, ACL_ERROR_RT_NO_STREAM_RESOURCE);
  CHECK_FAILS(TenonStreamCreate(kDLAscend, 0, &none), "RuntimeError",
              "aclrtCreateStream failed: ACL_ERROR_RT_NO_STREAM_RESOURCE: "
              "EE9999: aclrtCreateStream is refused (207008)");
  sim->fail("aclrtCreateStream", 1, ACL_ERROR_RT_FEATURE_NOT_SUPPORT);
  CHECK_FAILS(TenonStreamCreate(kDLAscend, 0, &none), "RuntimeError", "this chip or CANN lacks it");
  CHECK(!ACL(aclGetRecentErrMsg)());
}

static void *work_on_a_new_thread(void *unused) {
  (void)unused;
  Handle other = new_stream(numbered(1));
  CHECK(!ACL(aclGetRecentErrMsg)());
  CHECK(sim->current_device() == 1);
  CHECK_OK(TenonStreamSynchronize(stream));
  CHECK(sim->current_device() == 1);
  RELEASE(other);
  return NULL;
}

static void each_device_is_set_once_and_the_threads_own_comes_back(void) {
  for (int i = 0; i < 3; ++i) run_threads(1, work_on_a_new_thread);
  CHECK(sim->calls("aclrtSetDevice") == 2);
}

static void neighbours_leave_room_for_padding(void) {
  for (int64_t count = 1; count < 300; ++count) {
    Handle a = empty(device, count), b = empty(device, count);
    int64_t apart = llabs((char *)floats(a) - (char *)floats(b));
    CHECK(apart >= (count * 4 + 31) / 32 * 32 + 32);
    RELEASE(a, b);
  }
}

static void the_host_waits_for_another_devices_event(void) {
  Handle x = ramp(device, 8, 0), other = new_stream(numbered(1)), event;
  CHECK_OK(TenonEventCreate(kDLAscend, 0, &event));
  CHECK_OK(call_axpy(stream, x, x, 1) || TenonEventRecord(event, stream));
  CHECK_OK(TenonStreamWaitEvent(other, event));
  CHECK(((float *)sim->peek(floats(x), 32))[7] == 14);
  RELEASE(x, other, event);
}

static void pageable_copies_spare_a_global_capture(void) {
  Handle host = ramp(HOST, 8, 0), x = empty(device, 8);
  sim->foreign_capture_begin(0);
  CHECK_OK(TenonStreamCopy(stream, host, x));
  CHECK(!sim->foreign_capture_end() && holds(x, 0, 1));
  RELEASE(host, x);
}

static void rows_past_the_limits_are_copied_one_by_one(void) {
  int64_t width = 5000000 / 4 + 1;
  Handle host = ramp(HOST, 2 * width + 1, 0), x = empty(device, 2 * width);
  Handle from = view(host, 0, 2, DIMS(2, width), DIMS(width + 1, 1));
  Handle to = view(x, 0, 2, DIMS(2, width), NULL), second = view(x, width, 1, &width, NULL);
  CHECK_OK(TenonStreamCopy(stream, from, to));
  CHECK(holds(second, width + 1, 1));
  RELEASE(host, x, from, to, second);
}

static void a_capture_refuses_what_acl_cannot_record(void) {
  Handle a = pinned(8), b = pinned(8), far = empty(numbered(1), 8), x = ramp(device, 8, 0), graph;
  CHECK(describe(a)->device.device_type == kDLCPU);
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_FAILS(TenonStreamCopy(stream, a, b), "ValueError", "cannot record");
  CHECK_FAILS(TenonStreamFill(stream, a, &(float){1}, 4), "ValueError", "cannot record");
  CHECK_FAILS(TenonStreamCopy(stream, x, far), "ValueError", "cannot record");
  CHECK_OK(TenonStreamCopy(stream, x, a));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream) || TenonStreamSynchronize(stream));
  CHECK(floats(a)[7] == 7);
  RELEASE(a, b, far, x, graph);
}

static void peer_access_makes_copies_direct(void) {
  Handle x = ramp(device, 8, 0), far = empty(numbered(1), 8);
  for (int32_t is_enabled = 0, round = 0; round < 2; ++round) {
    int64_t before = sim->counters().copies;
    CHECK_OK(TenonStreamCopy(stream, x, far));
    CHECK(sim->counters().copies - before == (is_enabled ? 1 : 2) && holds(far, 0, 1));
    CHECK(!TenonDeviceEnablePeerAccess(kDLAscend, 0, 1, &is_enabled) && is_enabled);
  }
  RELEASE(x, far);
}

static int64_t received[4];

static int receive(const SimLaunch *launch) {
  received[0] = *(int8_t *)launch->args[0], received[1] = *(int16_t *)launch->args[1];
  received[2] = *(int64_t *)launch->args[2], received[3] = launch->grid[0];
  return 0;
}

static void arguments_are_packed_by_the_table_or_else_as_pyasc_does(void) {
  size_t size;
  void *bytes = sim->image("receive", true, &size);
  Handle image, kernel;
  sim->define_kernel("receive", "bhl", receive);
  for (int chip = CHIP_950; chip >= CHIP_910B; --chip) {
    sim->set("version", chip);
    int64_t asked = sim->calls("aclrtFunctionGetParamCount");
    CHECK_OK(TenonImageLoad(kDLAscend, 0, bytes, size, &image));
    CHECK_OK(TenonImageGetKernel(image, "receive", "int8, int16, int64", &kernel));
    TenonLaunchConfig config = {.grid = {65535, 1, 1}, .block = {1, 1, 1}};
    TVMFFIAny args[] = {TenonAnyInt(-chip), TenonAnyInt(-300), TenonAnyInt(1LL << 40)};
    CHECK_OK(TenonKernelLaunch(kernel, stream, &config, args, 3) || TenonStreamSynchronize(stream));
    CHECK(!memcmp(received, DIMS(-chip, -300, 1LL << 40, 65535), sizeof received));
    config.grid[0]++;
    CHECK_FAILS(TenonKernelLaunch(kernel, stream, &config, args, 3), "ValueError", "[65536, 1, 1]");
    config.grid[0] = 1, config.shared_bytes = 16;
    CHECK_FAILS(TenonKernelLaunch(kernel, stream, &config, args, 3), "RuntimeError", "shared");
    RELEASE(kernel);
    if (chip == CHIP_950) {
      CHECK_FAILS(TenonImageGetKernel(image, "receive", "", &kernel), "ValueError", "[1, 2, 8]");
    }
    /* ACL logs an error each time that it has no table to give. */
    CHECK(sim->calls("aclrtFunctionGetParamCount") == asked + 1);
    RELEASE(image);
  }
  CHECK(!ACL(aclGetRecentErrMsg)());
  ((Elf64_Ehdr *)bytes)->e_machine = EM_CUDA;
  CHECK_FAILS(TenonImageLoad(kDLAscend, 0, bytes, size, &image), "ValueError", "another processor");
  free(bytes);
}

static void a_binary_with_no_notes_is_loaded_with_its_type_of_core(void) {
  const uint32_t *magic = dlsym(acl, "tenon_sim_magic");
  size_t size;
  Elf64_Ehdr *binary = sim->image("receive", true, &size);
  Handle whole_core, vector_core;
  CHECK_OK(TenonImageLoad(kDLAscend, 0, binary, size, &whole_core));
  CHECK(*magic == ACL_RT_BINARY_MAGIC_ELF_AICORE);
  binary->e_flags = 0x930000;
  CHECK_OK(TenonImageLoad(kDLAscend, 0, binary, size, &vector_core));
  CHECK(*magic == ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE);
  RELEASE(whole_core, vector_core);
  free(binary);
}

static void a_stream_of_the_hosts_own_context_works_and_is_waited_for(void) {
  Handle x = ramp(device, 8, 0), theirs, ours;
  aclrtContext before, context;
  aclrtStream handle;
  CHECK_OK(TenonStreamSynchronize(stream));
  CHECK(!ACL(aclrtGetCurrentContext)(&before));
  CHECK(!ACL(aclrtCreateContext)(&context, 0) && !ACL(aclrtCreateStream)(&handle));
  CHECK_OK(TenonStreamWrap(kDLAscend, 0, handle, NULL, NULL, &theirs));
  CHECK_OK(TenonStreamWrap(kDLAscend, 0, native(stream), NULL, NULL, &ours));
  CHECK_OK(call_axpy(ours, x, x, 1) || TenonStreamSynchronize(ours));
  CHECK(sim->current_context() == context);

  CHECK(!ACL(aclrtSetCurrentContext)(before));
  CHECK_OK(call_axpy(theirs, x, x, 1) || TenonStreamSynchronize(theirs));
  CHECK(holds(x, 0, 4));

  /* Plain memory is freed only after the host's own work on it. */
  CHECK(!ACL(aclrtSetCurrentContext)(context));
  CHECK(!ACL(aclrtMemsetAsync)(floats(x), 32, 0, 32, handle));
  CHECK(!ACL(aclrtSetCurrentContext)(before));
  RELEASE(x, theirs, ours);
  CHECK_OK(TenonDeviceReleaseCache(kDLAscend, 0));
  CHECK(!sim->counters().pending_work);

  CHECK(!ACL(aclrtSetCurrentContext)(context) && !ACL(aclrtDestroyStream)(handle));
  CHECK(!ACL(aclrtDestroyContext)(context) && !ACL(aclrtSetCurrentContext)(before));
  x = empty(device, 8);
  RELEASE(x);
  CHECK_OK(TenonDeviceReleaseCache(kDLAscend, 0));
  CHECK(!ACL(aclGetRecentErrMsg)());
}

static Handle as_extension(Handle tensor) {
  DLTensor described = *describe(tensor);
  Handle made;
  described.device = EXTENSION;
  CHECK_OK(TenonTensorWrap(&described, 0, NULL, NULL, &made));
  return made;
}

PACKED(give_extension_stream) {
  *result = TenonAnyPointer(TVMFFIEnvGetStream(kDLExtDev, 0));
  return 0;
}

static void *extension_stream_under(Handle on) {
  Handle function = make_function(give_extension_stream, NULL, NULL);
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TenonStreamCall(on, function, NULL, 0, &result));
  RELEASE(function);
  return result.v_ptr;
}

PACKED(axpy_on_one_device) {
  CHECK(describe(args[0].v_obj)->device.device_type == describe(args[1].v_obj)->device.device_type);
  return run_axpy(NULL, args, num_args, result);
}

static void type_12_is_ascend_only_beside_torch_npu(void) {
  Handle x = ramp(device, 8, 0), theirs = as_extension(x), host = ramp(HOST, 8, 0), on;
  CHECK_OK(TVMFFIEnvSetStream(kDLExtDev, 0, &on, NULL));
  CHECK_FAILS(TenonStreamCopy(stream, theirs, host), "ValueError", "type 12");
  CHECK_FAILS(TenonStreamCreate(kDLExtDev, 0, &on), "ValueError", "type 12");
  CHECK(extension_stream_under(stream) == &on);

  CHECK(dlopen(getenv("TORCH_NPU_LIBRARY"), RTLD_NOW));
  on = new_stream(EXTENSION);
  CHECK(extension_stream_under(on) == native(on) && TVMFFIEnvGetStream(kDLExtDev, 0) == &on);
  TVMFFIAny args[] = {OBJECT(host), OBJECT(theirs), TenonAnyFloat(2)}, result = TenonAnyNone();
  Handle strict = make_function(axpy_on_one_device, NULL, NULL);
  CHECK_OK(TenonStreamCallStaged(on, strict, args, NULL, 3, &result));
  CHECK(holds(x, 0, 3) && holds(theirs, 0, 3));
  CHECK_FAILS(TenonStreamCopy(on, theirs, x), "ValueError", "overlap");
  Handle kernel = load_kernel(device);
  CHECK_OK(launch_kernel(kernel, on, theirs, theirs, 1) || TenonStreamSynchronize(on));
  CHECK(holds(x, 0, 6));
  CHECK_OK(TVMFFIEnvSetStream(kDLExtDev, 0, NULL, NULL));
  RELEASE(x, theirs, host, on, kernel, strict);
}

int main(void) {
  /* As torch_npu would have. */
  CHECK((acl = dlopen(getenv("TENON_ASCEND_LIBRARY"), RTLD_NOW)) && !ACL(aclInit)(NULL));
  open_device();
  run(errors_have_the_name_the_message_and_the_code);
  run(each_device_is_set_once_and_the_threads_own_comes_back);
  run(neighbours_leave_room_for_padding);
  run(the_host_waits_for_another_devices_event);
  run(pageable_copies_spare_a_global_capture);
  run(rows_past_the_limits_are_copied_one_by_one);
  run(a_capture_refuses_what_acl_cannot_record);
  run(peer_access_makes_copies_direct);
  run(arguments_are_packed_by_the_table_or_else_as_pyasc_does);
  run(a_binary_with_no_notes_is_loaded_with_its_type_of_core);
  run(a_stream_of_the_hosts_own_context_works_and_is_waited_for);
  run(type_12_is_ascend_only_beside_torch_npu);
  CHECK(!sim->calls("aclFinalize") && !sim->calls("aclrtResetDevice"));
  return close_device();
}

/* An exchange table that wraps a CPU build of PyTorch's, and calls its tensors cuda:0's. */
#include <tenon/tenon.h>

static const DLPackExchangeAPI *real;
static DLPackExchangeAPI table;
static void *current_stream;

static int describe(void *object, DLTensor *out) {
  int status = real->dltensor_from_py_object_no_sync(object, out);
  out->device.device_type = kDLCUDA;
  return status;
}

static int give(void *object, DLManagedTensorVersioned **out) {
  int status = real->managed_tensor_from_py_object_no_sync(object, out);
  if (!status) (*out)->dl_tensor.device.device_type = kDLCUDA;
  return status;
}

static int take(DLManagedTensorVersioned *tensor, void **out) {
  tensor->dl_tensor.device.device_type = kDLCPU;
  return real->managed_tensor_to_py_object_no_sync(tensor, out);
}

static int get_stream(DLDeviceType type, int32_t id, void **out) {
  (void)type, (void)id;
  *out = current_stream;
  return 0;
}

/* Takes the address of PyTorch's table, and gives that of this one. */
TENON_KERNEL(relabel) {
  real = (const DLPackExchangeAPI *)(intptr_t)args[0].v_int64;
  table = *real;
  table.dltensor_from_py_object_no_sync = describe;
  table.managed_tensor_from_py_object_no_sync = give;
  table.managed_tensor_to_py_object_no_sync = take;
  table.current_work_stream = get_stream;
  *result = TenonAnyInt((intptr_t)&table);
  return 0;
}

TENON_KERNEL(set_current_stream) {
  current_stream = (void *)(intptr_t)args[0].v_int64;
  return 0;
}

/* Tensors over a caller's memory, over another tensor's, and over Tenon's own. */
#include "fixtures.h"

static float memory[6];

static void wrap_copies_the_description_and_releases_once(void) {
  int released = 0;
  int64_t shape[] = {2, 3}, strides[] = {1, 2};
  DLTensor view = TenonDLTensor(memory, F32, 2, shape);
  view.strides = strides;
  TVMFFIObjectHandle tensor;
  DLManagedTensor *exported;
  CHECK_OK(TenonTensorWrap(&view, 0, &released, count_release, &tensor));
  shape[1] = strides[1] = 99;
  const DLTensor *made = TVMFFITensorGetDLTensorPtr(tensor);
  CHECK(made->data == memory && made->shape[1] == 3 && made->strides[1] == 2);
  CHECK_OK(TVMFFITensorToDLPack(tensor, &exported));
  TVMFFIObjectDecRef(tensor);
  CHECK(released == 0);
  exported->deleter(exported);
  CHECK(released == 1);
}

static void failed_wrap_releases_nothing(void) {
  int released = 0;
  TVMFFIObjectHandle tensor;
  DLTensor negative = TenonDLTensor(memory, F32, 1, (int64_t[]){-4});
  DLTensor no_data = TenonDLTensor(NULL, F32, 1, (int64_t[]){4});
  CHECK_FAILS(TenonTensorWrap(&negative, 0, &released, count_release, &tensor), "ValueError", "-4");
  CHECK_FAILS(TenonTensorWrap(&no_data, 0, &released, count_release, &tensor), "ValueError",
              "NULL");
  CHECK(released == 0);
  no_data.shape[0] = 0;
  CHECK_OK(TenonTensorWrap(&no_data, 0, &released, count_release, &tensor));
  TVMFFIObjectDecRef(tensor);
  CHECK(released == 1);
}

static void view_keeps_its_source(void) {
  int released = 0;
  DLTensor whole = TenonDLTensor(memory, F32, 1, (int64_t[]){6});
  DLTensor part = TenonDLTensor(memory, F32, 2, (int64_t[]){2, 2});
  part.byte_offset = 8;
  TVMFFIObjectHandle source, view, refused;
  CHECK_OK(TenonTensorWrap(&whole, 0, &released, count_release, &source));
  CHECK_OK(TVMFFITensorCreateUnsafeView(source, &part, &view));
  part.shape[0] = -1;
  CHECK_FAILS(TVMFFITensorCreateUnsafeView(source, &part, &refused), NULL, "-1");
  TVMFFIObjectDecRef(source);
  const DLTensor *made = TVMFFITensorGetDLTensorPtr(view);
  CHECK(released == 0 && TenonDLTensorData(made) == &memory[2]);
  CHECK(made->shape[0] == 2 && made->strides[0] == 2 && made->strides[1] == 1);
  TVMFFIObjectDecRef(view);
  CHECK(released == 1);
}

static void check_empty(DLDataType dtype, int32_t ndim, int64_t *shape, size_t bytes) {
  DLTensor prototype = TenonDLTensor(memory, dtype, ndim, shape);
  prototype.strides = (int64_t[]){7, 7, 7};
  prototype.byte_offset = 12;
  TVMFFIObjectHandle tensor;
  CHECK_OK(TenonTensorEmpty(&prototype, &tensor));
  const DLTensor *made = TVMFFITensorGetDLTensorPtr(tensor);
  CHECK(made->ndim == ndim && TenonDLTensorCount(made) == TenonDLTensorCount(&prototype));
  CHECK(TenonDLTensorIsContiguous(made) && (!ndim || made->strides) && !made->byte_offset);
  CHECK(made->device.device_type == kDLCPU && made->dtype.lanes == dtype.lanes);
  CHECK((uintptr_t)made->data % 64 == 0 && made->data != memory);
  CHECK((made->data == NULL) == (bytes == 0));
  if (bytes) memset(made->data, 1, bytes);
  TVMFFIObjectDecRef(tensor);
}

static void impossible_allocations_are_errors(void) {
  TVMFFIObjectHandle tensor;
  DLTensor prototype = TenonDLTensor(NULL, F32, 1, (int64_t[]){INT64_C(1) << 58});
  CHECK_FAILS(TenonTensorEmpty(&prototype, &tensor), "MemoryError", "");
  prototype.shape[0] = INT64_MAX;
  CHECK_FAILS(TenonTensorEmpty(&prototype, &tensor), NULL, "");
  prototype.shape[0] = -2;
  CHECK_FAILS(TenonTensorEmpty(&prototype, &tensor), "ValueError", "-2");
  prototype.shape[0] = 2;
  prototype.device.device_type = kDLVulkan;
  CHECK_FAILS(TenonTensorEmpty(&prototype, &tensor), NULL, "");
}

int main(void) {
  wrap_copies_the_description_and_releases_once();
  failed_wrap_releases_nothing();
  view_keeps_its_source();
  check_empty(F32, 3, (int64_t[]){3, 5, 7}, 420);
  check_empty(F32, 0, NULL, 4);
  check_empty(F32, 2, (int64_t[]){4, 0}, 0);
  check_empty(F32, 1, (int64_t[]){1 << 20}, 4 << 20);
  check_empty((DLDataType){kDLFloat, 16, 8}, 1, (int64_t[]){9}, 144);
  check_empty(TenonDataType(kDLInt, 4), 1, (int64_t[]){129}, 65);
  impossible_allocations_are_errors();
  return 0;
}

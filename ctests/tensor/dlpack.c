/* Every valid DLPack tensor arrives whole; an invalid one is refused and stays its caller's. */
#include "fixtures.h"

#define DIMS(...) ((int64_t[]){__VA_ARGS__})

static _Alignas(64) float memory[64];
static int deletions, versioned;
static DLManagedTensor legacy_loan;
static DLManagedTensorVersioned loan;

static void end_legacy_loan(DLManagedTensor *tensor) { deletions += tensor == &legacy_loan; }
static void end_loan(DLManagedTensorVersioned *tensor) { deletions += tensor == &loan; }

static DLTensor describe(int32_t ndim, int64_t *shape, int64_t *strides) {
  DLTensor tensor = TenonDLTensor(memory, F32, ndim, shape);
  tensor.strides = strides;
  return tensor;
}

static int import(DLTensor tensor, int alignment, int contiguous, TVMFFIObjectHandle *out) {
  deletions = 0;
  legacy_loan = (DLManagedTensor){tensor, NULL, end_legacy_loan};
  loan = (DLManagedTensorVersioned){{1, 0}, NULL, end_loan, 0, tensor};
  return versioned ? TVMFFITensorFromDLPackVersioned(&loan, alignment, contiguous, out)
                   : TVMFFITensorFromDLPack(&legacy_loan, alignment, contiguous, out);
}

static void check_same(const DLTensor *found, const DLTensor *sent, const int64_t *strides) {
  CHECK(TenonDLTensorData(found) == TenonDLTensorData(sent) && found->ndim == sent->ndim);
  CHECK(!memcmp(&found->dtype, &sent->dtype, 4) && !memcmp(&found->device, &sent->device, 8));
  for (int32_t axis = 0; axis < sent->ndim; ++axis) {
    CHECK(found->shape[axis] == sent->shape[axis] && found->strides[axis] == strides[axis]);
  }
}

static void accepted(DLTensor sent, int alignment, int contiguous, const int64_t *strides) {
  TVMFFIObjectHandle tensor;
  DLManagedTensor *old_export;
  DLManagedTensorVersioned *new_export;
  CHECK_OK(import(sent, alignment, contiguous, &tensor));
  CHECK_OK(TVMFFITensorToDLPack(tensor, &old_export));
  CHECK_OK(TVMFFITensorToDLPackVersioned(tensor, &new_export));
  check_same(TVMFFITensorGetDLTensorPtr(tensor), &sent, strides);
  TVMFFIObjectDecRef(tensor);
  check_same(&old_export->dl_tensor, &sent, strides);
  old_export->deleter(old_export);
  check_same(&new_export->dl_tensor, &sent, strides);
  CHECK(new_export->version.major == DLPACK_MAJOR_VERSION && !new_export->flags && !deletions);
  new_export->deleter(new_export);
  CHECK(deletions == 1);
}

static void refused(DLTensor sent, int alignment, int contiguous, const char *phrase) {
  TVMFFIObjectHandle tensor = NULL;
  CHECK_FAILS(import(sent, alignment, contiguous, &tensor), NULL, phrase);
  CHECK(!tensor && !deletions);
}

static void check_both_forms(void) {
  accepted(describe(2, DIMS(2, 3), NULL), 64, 1, DIMS(3, 1));
  accepted(describe(0, NULL, NULL), 64, 1, NULL);
  accepted(describe(2, DIMS(1, 4), DIMS(12345, 1)), 64, 1, DIMS(12345, 1));
  accepted(describe(2, DIMS(5, 4), DIMS(0, 1)), 0, 0, DIMS(0, 1));

  DLTensor empty = describe(2, DIMS(0, 3), DIMS(99, 7));
  empty.data = NULL;
  accepted(empty, 64, 1, DIMS(99, 7));

  DLTensor reversed = describe(1, DIMS(4), DIMS(-1));
  reversed.data = &memory[3];
  accepted(reversed, 0, 0, DIMS(-1));
  refused(reversed, 0, 1, "contiguous");

  DLTensor offset = describe(1, DIMS(4), NULL);
  offset.byte_offset = 4;
  accepted(offset, 4, 1, DIMS(1));
  refused(offset, 64, 0, "align");
  offset.data = &memory[15];
  accepted(offset, 64, 1, DIMS(1));

  DLTensor elsewhere = describe(1, DIMS(4), NULL);
  elsewhere.device = (DLDevice){kDLVulkan, 2};
  elsewhere.dtype = (DLDataType){kDLFloat4_e2m1fn, 4, 2};
  accepted(elsewhere, 0, 1, DIMS(1));

  refused(describe(-1, DIMS(1), NULL), 0, 0, "-1");
  refused(describe(2, NULL, NULL), 0, 0, "shape");
  refused(describe(2, DIMS(2, -3), NULL), 0, 0, "-3");
  refused(describe(2, DIMS(0, -3), NULL), 0, 0, "-3");
  refused(describe(2, DIMS(INT64_C(1) << 32, INT64_C(1) << 32), NULL), 0, 0, "");
}

static void version_flags_and_null_deleter(void) {
  TVMFFIObjectHandle tensor;
  DLTensor scalar = describe(0, NULL, NULL);
  deletions = 0;
  loan = (DLManagedTensorVersioned){{2, 0}, NULL, end_loan, 0, scalar};
  CHECK_FAILS(TVMFFITensorFromDLPackVersioned(&loan, 0, 0, &tensor), NULL, "version");
  loan.version = (DLPackVersion){1, 99};
  loan.flags = DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
  CHECK_FAILS(TVMFFITensorFromDLPackVersioned(&loan, 0, 0, &tensor), "RuntimeError", "padded");
  CHECK(!deletions);
  loan.flags = 0;
  loan.deleter = NULL;
  CHECK_OK(TVMFFITensorFromDLPackVersioned(&loan, 0, 0, &tensor));
  TVMFFIObjectDecRef(tensor);
  legacy_loan = (DLManagedTensor){scalar, NULL, NULL};
  CHECK_OK(TVMFFITensorFromDLPack(&legacy_loan, 0, 0, &tensor));
  TVMFFIObjectDecRef(tensor);
}

static void read_only_flag_stays_with_the_memory(void) {
  TVMFFIObjectHandle tensors[5];
  DLManagedTensorVersioned *exported;
  DLManagedTensor *legacy;
  DLTensor whole = describe(1, DIMS(8), NULL), half = describe(1, DIMS(4), DIMS(2));
  loan = (DLManagedTensorVersioned){{1, 0}, NULL, end_loan, DLPACK_FLAG_BITMASK_READ_ONLY, whole};
  CHECK_OK(TVMFFITensorFromDLPackVersioned(&loan, 0, 0, &tensors[0]));
  CHECK_OK(TVMFFITensorCreateUnsafeView(tensors[0], &half, &tensors[1]));
  CHECK_OK(TVMFFITensorToDLPackVersioned(tensors[1], &exported));
  CHECK_OK(TVMFFITensorFromDLPackVersioned(exported, 0, 0, &tensors[2]));
  CHECK_OK(TenonTensorWrap(&whole, DLPACK_FLAG_BITMASK_READ_ONLY, NULL, NULL, &tensors[3]));
  CHECK_OK(TVMFFITensorToDLPack(tensors[3], &legacy));
  CHECK_OK(TVMFFITensorFromDLPack(legacy, 0, 0, &tensors[4]));
  for (int i = 0; i < COUNT(tensors); ++i) {
    CHECK_OK(TVMFFITensorToDLPackVersioned(tensors[i], &exported));
    CHECK(exported->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
    exported->deleter(exported);
    uint64_t flags = 0;
    CHECK(TenonTensorGetFlags(tensors[i], &flags) == 0 && flags == DLPACK_FLAG_BITMASK_READ_ONLY);
    CHECK_OK(TVMFFITensorToDLPack(tensors[i], &legacy));
    legacy->deleter(legacy);
    TVMFFIObjectDecRef(tensors[i]);
  }
}

static void only_tensors_are_exported(void) {
  TVMFFIAny string = make_string("not a tensor");
  CHECK_FAILS(TVMFFITensorToDLPack(string.v_obj, &(DLManagedTensor *){0}), "TypeError", "String");
  CHECK_FAILS(TVMFFITensorToDLPackVersioned(string.v_obj, &(DLManagedTensorVersioned *){0}),
              "TypeError", "String");
  TenonAnyRelease(&string);
}

int main(void) {
  for (versioned = 0; versioned < 2; ++versioned) check_both_forms();
  version_flags_and_null_deleter();
  read_only_flag_stays_with_the_memory();
  only_tensors_are_exported();
  return 0;
}

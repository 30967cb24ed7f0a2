/* NULL where a function needs a pointer is refused, with no reference gained or lost. */
#include "fixtures.h"

#define REFUSED(call) CHECK_FAILS(call, NULL, "")

PACKED(nothing) { return 0; }

int main(void) {
  int released = 0;
  float data = 0;
  int32_t index;
  int64_t size;
  DLDataType dtype = F32;
  DLTensor view = TenonDLTensor(&data, F32, 0, NULL);
  DLManagedTensor legacy = {.dl_tensor = view}, *legacy_out;
  DLManagedTensorVersioned versioned = {.version = {1, 0}, .dl_tensor = view}, *versioned_out;
  TVMFFIByteArray *text = BYTES("float32"), no_data = {NULL, 8};
  TVMFFIAny any = TenonAnyNone(), one = TenonAnyInt(1);
  TVMFFIObjectHandle out = NULL, tensor, array, map, error;
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL);
  CHECK_OK(TenonTensorWrap(&view, 0, NULL, NULL, &tensor));
  CHECK_OK(TenonArrayCreate(&one, 1, &array));
  CHECK_OK(TenonMapCreate(&one, &one, 1, &map));
  CHECK_OK(TVMFFIErrorCreate(text, text, text, &error));

  REFUSED(TVMFFIObjectCreateOpaque(&released, kTVMFFIOpaquePyObject, count_release, NULL));
  REFUSED(TVMFFIAnyViewToOwnedAny(NULL, &any));
  REFUSED(TVMFFIAnyViewToOwnedAny(&one, NULL));
  REFUSED(TVMFFIAnyViewToOwnedAny(&(TVMFFIAny){.type_index = kTVMFFIRawStr}, &any));
  REFUSED(TVMFFIAnyViewToOwnedAny(&(TVMFFIAny){.type_index = kTVMFFIByteArrayPtr}, &any));
  int (*const from_bytes[])(const TVMFFIByteArray *, TVMFFIAny *) = {
      TVMFFIStringFromByteArray, TVMFFIBytesFromByteArray, TVMFFIBigIntFromByteArray};
  for (int i = 0; i < COUNT(from_bytes); ++i) {
    REFUSED(from_bytes[i](NULL, &any));
    REFUSED(from_bytes[i](&no_data, &any));
    REFUSED(from_bytes[i](BYTES("sixteen bytes...."), NULL));
  }
  REFUSED(TVMFFIDataTypeFromString(NULL, &dtype));
  REFUSED(TVMFFIDataTypeFromString(text, NULL));
  REFUSED(TVMFFIDataTypeToString(NULL, &any));
  REFUSED(TVMFFIDataTypeToString(&dtype, NULL));

  REFUSED(TVMFFIFunctionCreate(&released, NULL, count_release, &out));
  REFUSED(TVMFFIFunctionCreate(&released, nothing, count_release, NULL));
  REFUSED(TVMFFIFunctionCall(NULL, NULL, 0, &any));
  REFUSED(TVMFFIFunctionGetGlobal(NULL, &out));
  REFUSED(TVMFFIFunctionGetGlobal(BYTES("ffi.Array"), NULL));
  REFUSED(TVMFFIFunctionSetGlobal(NULL, function, 0));
  REFUSED(TVMFFIFunctionSetGlobal(text, NULL, 0));
  REFUSED(TVMFFIFunctionSetGlobalFromMethodInfo(NULL, 0));
  REFUSED(call_global("ffi.Array", NULL, 2, &any));
  REFUSED(call_global("ffi.Array", &one, -1, &any));

  REFUSED(TVMFFITensorFromDLPack(NULL, 0, 0, &out));
  REFUSED(TVMFFITensorFromDLPack(&legacy, 0, 0, NULL));
  REFUSED(TVMFFITensorFromDLPackVersioned(NULL, 0, 0, &out));
  REFUSED(TVMFFITensorFromDLPackVersioned(&versioned, 0, 0, NULL));
  REFUSED(TVMFFITensorToDLPack(NULL, &legacy_out));
  REFUSED(TVMFFITensorToDLPack(tensor, NULL));
  REFUSED(TVMFFITensorToDLPackVersioned(NULL, &versioned_out));
  REFUSED(TVMFFITensorToDLPackVersioned(tensor, NULL));
  REFUSED(TVMFFITensorCreateUnsafeView(NULL, &view, &out));
  REFUSED(TVMFFITensorCreateUnsafeView(tensor, NULL, &out));
  REFUSED(TVMFFITensorCreateUnsafeView(tensor, &view, NULL));

  REFUSED(TVMFFITypeKeyToIndex(NULL, &index));
  REFUSED(TVMFFITypeKeyToIndex(BYTES("ffi.Array"), NULL));
  REFUSED(TVMFFITypeRegisterField(kTVMFFIObject, NULL));
  REFUSED(TVMFFITypeRegisterMethod(kTVMFFIObject, NULL));
  REFUSED(TVMFFITypeRegisterMetadata(kTVMFFIObject, NULL));
  REFUSED(TVMFFITypeRegisterAttr(kTVMFFIObject, NULL, &one));
  REFUSED(TVMFFITypeRegisterAttr(kTVMFFIObject, text, NULL));
  CHECK(TVMFFIGetTypeAttrColumn(NULL) == NULL);

  REFUSED(TVMFFIEnvTensorAlloc(NULL, &out));
  REFUSED(TVMFFIEnvTensorAlloc(&view, NULL));
  REFUSED(TVMFFIEnvRegisterCAPI(NULL, &data));
  REFUSED(TVMFFIEnvModLookupFromImports(NULL, "no.such", &out));
  REFUSED(TVMFFIEnvModRegisterContextSymbol(NULL, &data));
  REFUSED(TVMFFIEnvModRegisterSystemLibSymbol(NULL, &data));
  REFUSED(TVMFFIHandleInitOnce(NULL, NULL));
  REFUSED(TVMFFIHandleInitOnce(&out, NULL));
  REFUSED(TVMFFIHandleDeinitOnce(NULL, NULL));

  REFUSED(TenonModuleLoad(NULL, &out));
  REFUSED(TenonModuleLoad(LIBRARY_PATH, NULL));
  REFUSED(TenonModuleGetFunction(NULL, "f", &out));
  REFUSED(TenonArrayCreate(NULL, 1, &out));
  REFUSED(TenonArrayCreate(&one, 1, NULL));
  REFUSED(TenonMapCreate(NULL, &one, 1, &out));
  REFUSED(TenonMapCreate(&one, NULL, 1, &out));
  REFUSED(TenonMapCreate(&one, &one, 1, NULL));
  REFUSED(TenonTensorEmpty(NULL, &out));
  REFUSED(TenonTensorEmpty(&view, NULL));
  REFUSED(TenonTensorGetFlags(NULL, &(uint64_t){0}));
  REFUSED(TenonTensorGetFlags(tensor, NULL));
  REFUSED(TenonTensorWrap(NULL, 0, &released, count_release, &out));
  REFUSED(TenonTensorWrap(&view, 0, &released, count_release, NULL));
  REFUSED(TenonContainerSize(NULL, &size));
  REFUSED(TenonContainerSize(array, NULL));
  REFUSED(TenonArrayGet(NULL, 0, &any));
  REFUSED(TenonArrayGet(array, 0, NULL));
  REFUSED(TenonMapGet(NULL, &one, &any));
  REFUSED(TenonMapGet(map, NULL, &any));
  REFUSED(TenonMapGet(map, &one, NULL));
  REFUSED(TenonMapKeys(NULL, &out));
  REFUSED(TenonMapKeys(map, NULL));
  REFUSED(TenonErrorFormat(NULL, &any));
  REFUSED(TenonErrorFormat(error, NULL));
  CHECK(TVMFFIErrorCreate(text, text, text, NULL) == -1);
  CHECK(TenonFunctionTryCall(function, NULL, 0, NULL) == -1);

  /* These have no status to give. */
  TVMFFIGetVersion(NULL);
  TenonAnyRelease(NULL);
  TVMFFIErrorSetRaised(NULL);
  TVMFFIErrorMoveFromRaised(NULL);
  CHECK(TVMFFIBigIntGetContentByteArray(NULL).size == 0);
  TVMFFIObjectDecRef(TenonErrorTake());

  CHECK(released == 0 && out == NULL && any.type_index == kTVMFFINone);
  TVMFFIObjectHandle made[] = {function, tensor, array, map, error};
  for (int i = 0; i < COUNT(made); ++i) {
    CHECK(strong_count(made[i]) == 1);
    TVMFFIObjectDecRef(made[i]);
  }
  return 0;
}

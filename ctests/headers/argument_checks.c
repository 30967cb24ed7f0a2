/* The one-line checks of tenon/kernel.h. Each looks at argument 1, which it knows as "x". */
#include "fixtures.h"

#define ARG(value) (TVMFFIAny[]){TenonAnyNone(), value}, 1, "x"

static float data[12];

static void scalars_and_text(void) {
  int64_t integer;
  double real;
  TVMFFIByteArray text;
  CHECK_OK(TenonArgCount(2, 2));
  CHECK_FAILS(TenonArgCount(3, 1), "TypeError", "expected 1 argument, not 3");
  CHECK(!TenonArgInt(ARG(TenonAnyInt(-4)), &integer) && integer == -4);
  CHECK(!TenonArgInt(ARG(TenonAnyBool(1)), &integer) && integer == 1);
  CHECK(!TenonArgFloat(ARG(TenonAnyInt(3)), &real) && real == 3);
  CHECK(!TenonArgFloat(ARG(TenonAnyFloat(0.5)), &real) && real == 0.5);
  CHECK_FAILS(TenonArgInt(ARG(TenonAnyFloat(1)), &integer), "TypeError",
              "argument 1 (x) must be int, not float");
  CHECK_FAILS(TenonArgFloat(ARG(TenonAnyString("1")), &real), "TypeError", "float, not ffi.String");
  CHECK_FAILS(TenonArgInt(ARG((TVMFFIAny){.type_index = 50}), &integer), "TypeError", "unknown");

  CHECK(!TenonArgText(ARG(make_string("short")), &text) && bytes_equal(text, "short"));
  CHECK(!TenonArgText(ARG(TenonAnyString("raw")), &text) && bytes_equal(text, "raw"));
  CHECK(!TenonArgText(ARG(TenonAnyBytes(&(TVMFFIByteArray){0})), &text) && text.size == 0);
  CHECK_FAILS(TenonArgText(ARG(TenonAnyString(NULL)), &text), "TypeError", "ffi.String, not None");
  TVMFFIAny overlong = {.type_index = kTVMFFISmallStr, .small_str_len = 8};
  CHECK_FAILS(TenonArgText(ARG(overlong), &text), "TypeError", "ffi.String, not a malformed one");
}

static void other_values(void) {
  TVMFFIAny string = make_string("a string on the heap"), value;
  TVMFFIAny moved = {.type_index = kTVMFFIObjectRValueRef, .v_ptr = &string.v_obj};
  CHECK(!TenonArgValue(ARG(TenonAnyDataType(F32)), kTVMFFIDataType, &value));
  CHECK(value.v_dtype.bits == 32);
  CHECK(!TenonArgValue(ARG(moved), kTVMFFIObject, &value) && value.v_obj == string.v_obj);
  CHECK_TEXT(&moved, "a string on the heap");
  CHECK_FAILS(TenonArgValue(ARG(moved), kTVMFFIFunction, &value), "TypeError",
              "must be ffi.Function, not ffi.String");
  CHECK_FAILS(TenonArgValue(ARG((TVMFFIAny){.type_index = kTVMFFIArray}), kTVMFFIArray, &value),
              "TypeError", "must be ffi.Array, not None");
  TenonAnyRelease(&string);
}

static int check_matrix(DLTensor tensor) {
  DLTensor *out = NULL;
  if (TenonArgTensor(ARG(TenonAnyDLTensor(&tensor)), F32, 2, kDLCPU, &out)) return -1;
  CHECK(out == &tensor);
  return 0;
}

static void tensors(void) {
  const DLTensor good = TenonDLTensor(data, F32, 2, (int64_t[]){3, 4});
  DLTensor tensor, *out;
#define WITH(change) (tensor = good, change, check_matrix(tensor))
  CHECK_OK(check_matrix(good));
  CHECK_OK(WITH((tensor.shape = (int64_t[]){1, 4}, tensor.strides = (int64_t[]){12345, 1})));
  CHECK_OK(WITH((tensor.shape = (int64_t[]){0, 3}, tensor.strides = (int64_t[]){99, 7},
                 tensor.data = NULL)));
  CHECK_FAILS(WITH(tensor.dtype.bits = 16), "TypeError", "must have dtype float32, not float16");
  CHECK_FAILS(WITH(tensor.dtype.lanes = 4), "TypeError", "not float32x4");
  CHECK_FAILS(WITH(tensor.dtype.code = 100), "TypeError", "(x) must have dtype");
  CHECK_FAILS(WITH(tensor.ndim = 1), "ValueError", "(x) must have ndim 2, not 1");
  CHECK_FAILS(WITH(tensor.device.device_type = kDLCUDA), "ValueError", "cpu (type 1), not cuda");
  CHECK_FAILS(WITH(tensor.data = NULL), "ValueError", "(x) has elements but NULL data");
  CHECK_FAILS(WITH(tensor.ndim = -1), "ValueError", "(x) has an invalid shape");
  CHECK_FAILS(WITH(tensor.ndim = INT32_MAX), "ValueError", "(x) has an invalid shape");
  CHECK_FAILS(WITH(tensor.shape = NULL), "ValueError", "invalid shape");
  CHECK_FAILS(WITH((tensor.shape = (int64_t[]){0, -1})), "ValueError", "invalid shape");
  CHECK_FAILS(WITH((tensor.shape = (int64_t[]){INT64_MAX, 2})), "ValueError", "invalid shape");
  int64_t by_columns[] = {1, 3};
  CHECK_FAILS(WITH(tensor.strides = by_columns), "ValueError", "(x) must be contiguous");
  CHECK_OK(TenonArgStridedTensor(ARG(TenonAnyDLTensor(&tensor)), F32, 2, kDLCPU, &out));
  CHECK_FAILS(TenonArgTensor(ARG(TenonAnyInt(1)), F32, 2, kDLCPU, &out), "TypeError",
              "(x) must be ffi.Tensor, not int");

  TVMFFIObjectHandle object;
  tensor = good;
  tensor.byte_offset = 4;
  CHECK_OK(TenonTensorWrap(&tensor, 0, NULL, NULL, &object));
  TVMFFIAny value = TenonAnyObject(object);
  CHECK_OK(TenonArgTensor(ARG(value), TENON_ANY_DTYPE, TENON_ANY_NDIM, TENON_ANY_DEVICE, &out));
  CHECK(TenonDLTensorData(out) == &data[1] && TenonDLTensorCount(out) == 12);
  CHECK_OK(TenonArgExtent(ARG(value), 1, 4));
  CHECK_FAILS(TenonArgExtent(ARG(value), 0, 4), "ValueError", "(x) must have shape[0] = 4, not 3");
  CHECK_FAILS(TenonArgExtent(ARG(value), 2, 4), "ValueError", "(x) has no axis 2");
  TVMFFIObjectDecRef(object);
}

int main(void) {
  scalars_and_text();
  other_values();
  tensors();
  return 0;
}

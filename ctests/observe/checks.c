/* The checks `nan` and `readonly`, on the host. */
#include <math.h>

#include "observe.h"

#define TENSOR TenonAnyDLTensor
#define NAN_ERROR "FloatingPointError"

/* Has a kernel that is given `victim` write `size` bytes at `address`. */
static int poke(TVMFFIAny victim, void *address, const void *bytes, size_t size) {
  TVMFFIByteArray data = {bytes, size};
  return RUN("poke", TenonAnyPointer(address), TenonAnyBytes(&data), victim);
}

static int poke_float(TVMFFIAny victim, float *address, float value) {
  return poke(victim, address, &value, sizeof value);
}

static void every_float_dtype_is_checked(void) {
  /* The largest finite number, and one that is not finite. */
  static const struct {
    int code, bits;
    uint64_t finite, other;
    const char *text;
  } formats[] = {
      {kDLFloat, 16, 0x7bff, 0x7c00, "put inf"},
      {kDLFloat, 16, 0xfbff, 0xfc01, "put NaN"},
      {kDLBfloat, 16, 0x7f7f, 0xff80, "put -inf"},
      {kDLFloat, 32, 0x7f7fffff, 0x7fc00000, "put NaN"},
      {kDLFloat, 64, 0x7fefffffffffffff, 0x7ff0000000000000, "put inf"},
      {kDLComplex, 64, 0x7f7fffff7f7fffff, 0x7f80000000000000, "put inf"},
      {kDLComplex, 32, 0x7bff7bff, 0x7e000000, "put NaN"},
      {kDLFloat8_e3m4, 8, 0x6f, 0x70, "put inf"},
      {kDLFloat8_e4m3, 8, 0x77, 0x79, "put NaN"},
      {kDLFloat8_e5m2, 8, 0x7b, 0xfc, "put -inf"},
      {kDLFloat8_e4m3fn, 8, 0x7e, 0xff, "put NaN"},
      {kDLFloat8_e4m3fnuz, 8, 0xff, 0x80, "put NaN"},
      {kDLFloat8_e4m3b11fnuz, 8, 0x7f, 0x80, "put NaN"},
      {kDLFloat8_e5m2fnuz, 8, 0x7f, 0x80, "put NaN"},
      {kDLFloat8_e8m0fnu, 8, 0xfe, 0xff, "put NaN"},
  };
  /* The first places are scanned as vectors, and the last one is left over. */
  const int places[] = {0, 37, 130};
  for (int i = 0; i < COUNT(formats); ++i) {
    for (int j = 0; j < COUNT(places); ++j) {
      char data[131 * 8] = {0}, text[100];
      int size = formats[i].bits / 8;
      DLDataType dtype = TenonDataType(formats[i].code, formats[i].bits);
      DLTensor tensor = TenonDLTensor(data, dtype, 1, (int64_t[]){131});
      char *address = data + places[j] * size;
      CHECK_OK(poke(TENSOR(&tensor), address, &formats[i].finite, size));
      sprintf(text, "`poke` %s in argument #2, first at index [%d]", formats[i].text, places[j]);
      CHECK_FAILS(poke(TENSOR(&tensor), address, &formats[i].other, size), NAN_ERROR, text);
    }
  }
  float ints[1] = {0};
  DLTensor tensor = TenonDLTensor(ints, TenonDataType(kDLInt, 32), 0, NULL);
  CHECK_OK(poke_float(TENSOR(&tensor), ints, NAN));
}

static void only_a_new_nan_counts(void) {
  float data[4] = {0, -INFINITY, NAN, 0};
  DLTensor mask = TenonDLTensor(data, F32, 1, (int64_t[]){4});
  CHECK_OK(poke_float(TENSOR(&mask), &data[0], 1));
  CHECK_FAILS(poke_float(TENSOR(&mask), &data[3], NAN), NAN_ERROR, "index [3]");
  CHECK_FAILS(poke_float(TENSOR(&mask), &data[1], NAN), NAN_ERROR,
              "argument #2 held a NaN or an infinity before the call");
}

static void the_index_follows_the_strides(void) {
  float data[24] = {0};
  DLTensor view = TenonDLTensor(data, F32, 3, (int64_t[]){3, 1 << 30, 2});
  view.strides = (int64_t[]){-2, 0, 12}, view.byte_offset = 5 * sizeof(float);
  /* Its elements are 5, 17, 3, 15, 1 and 13. */
  CHECK_OK(poke_float(TENSOR(&view), &data[4], NAN));
  CHECK_FAILS(poke_float(TENSOR(&view), &data[13], NAN), NAN_ERROR, "index [2, 0, 1]");
}

static void tensors_in_containers_are_checked(void) {
  float data[2] = {0};
  DLTensor view = TenonDLTensor(data, F32, 1, (int64_t[]){2});
  TVMFFIObjectHandle tensor;
  TVMFFIAny list, dict, none;
  CHECK_OK(TenonTensorWrap(&view, 0, NULL, NULL, &tensor));
  CHECK_OK(CALL(&list, "ffi.List", TenonAnyInt(0), TenonAnyObject(tensor)));
  CHECK_OK(CALL(&dict, "ffi.Dict", TenonAnyString("bias"), list));
  CHECK_OK(CALL(&none, "ffi.ListAppend", list, dict));
  CHECK_FAILS(poke_float(dict, &data[1], NAN), NAN_ERROR,
              "argument #2[\"bias\"][1], first at index [1]");
  CHECK_OK(CALL(&none, "ffi.ListClear", list));
  TenonAnyRelease(&list), TenonAnyRelease(&dict), TVMFFIObjectDecRef(tensor);
}

static void results_are_checked(void) {
  CHECK_OK(RUN("filled", TenonAnyFloat(1)));
  CHECK_FAILS(RUN("filled", TenonAnyFloat(1e300)), NAN_ERROR, "`filled` put inf in its result");
  CHECK_FAILS(RUN("reciprocal", TenonAnyFloat(0)), NAN_ERROR, "`reciprocal` returned inf");
  CHECK_OK(RUN("last", TenonAnyFloat(NAN)));
  float data[1] = {NAN};
  DLTensor view = TenonDLTensor(data, F32, 0, NULL);
  TVMFFIObjectHandle tensor;
  CHECK_OK(TenonTensorWrap(&view, 0, NULL, NULL, &tensor));
  CHECK_OK(RUN("last", TenonAnyObject(tensor)));
  TVMFFIObjectDecRef(tensor);
}

static void a_write_to_a_read_only_tensor_fails(void) {
  float data[6] = {0};
  DLTensor view = TenonDLTensor(data, TenonDataType(kDLInt, 32), 2, (int64_t[]){2, 2});
  view.strides = (int64_t[]){3, 1};
  TVMFFIObjectHandle tensor;
  CHECK_OK(TenonTensorWrap(&view, DLPACK_FLAG_BITMASK_READ_ONLY, NULL, NULL, &tensor));
  CHECK_OK(poke_float(TenonAnyObject(tensor), &data[2], 1));
  CHECK_OK(poke_float(TENSOR(&view), &data[0], 1));
  CHECK_FAILS(poke_float(TenonAnyObject(tensor), &data[3], 1), "RuntimeError",
              "`poke` wrote to argument #2, which is read-only, first at index [1, 0]");
  TVMFFIObjectDecRef(tensor);
}

static void declared_access_is_used(void) {
  const char *plain = "x: float32[n], out y: float32[n], a: float";
  float from[2] = {1, 0}, to[2] = {INFINITY, NAN};
  int64_t count = 2;
  DLTensor x = TenonDLTensor(from, F32, 1, &count), y = TenonDLTensor(to, F32, 1, &count);
  TVMFFIAny huge = TenonAnyFloat(INFINITY), two = TenonAnyFloat(2);
  /* The output already holds what the call is about to write. */
  CHECK_FAILS(RUN_DECLARED("scale", plain, TENSOR(&x), TENSOR(&y), huge), NAN_ERROR,
              "`scale` put inf in argument #1 `y`, first at index [0]");
  CHECK_OK(RUN_DECLARED("scale", "x: float32[n], scratch y: float32[n], a: float", TENSOR(&x),
                        TENSOR(&y), huge));
  CHECK_OK(RUN_DECLARED("scale", plain, TENSOR(&x), TENSOR(&x), two));
  CHECK_FAILS(RUN_DECLARED("scale", "x: float32[n], y: float32[n], a: float", TENSOR(&x),
                           TENSOR(&y), two),
              "RuntimeError", "wrote to argument #1 `y`, which is declared as an input");
}

static void a_kernel_s_own_failure_is_left_alone(void) {
  CHECK_FAILS(RUN("refuse", TenonAnyNone()), "KeyError", "no \"key\"\nhere");
  CHECK(RUN("leave_to_python", TenonAnyNone()) == -2);
  DLTensor no_data = TenonDLTensor(NULL, F32, 1, (int64_t[]){2}), no_shape = no_data;
  no_shape.shape = NULL;
  CHECK_OK(RUN("last", TENSOR(&no_data), TENSOR(&no_shape), TENSOR(NULL), TenonAnyInt(1)));
}

static int record_two_steps(TVMFFIObjectHandle stream, void *tensor) {
  TVMFFIObjectHandle scale = suspect("scale");
  TVMFFIAny args[] = {TENSOR(tensor), TENSOR(tensor), TenonAnyFloat(1e30)}, result;
  for (int i = 0; i < 2; ++i) CHECK_OK(TenonStreamCall(stream, scale, args, 3, &result));
  return TVMFFIObjectDecRef(scale);
}

static void a_graph_s_steps_are_checked_and_named(void) {
  float data[1] = {1};
  DLTensor tensor = TenonDLTensor(data, F32, 1, (int64_t[]){1});
  TVMFFIObjectHandle stream, graph;
  CHECK_OK(TenonStreamCreate(kDLCPU, 0, &stream));
  CHECK_OK(TenonGraphCapture(stream, record_two_steps, &tensor, &graph));
  CHECK_FAILS(TenonGraphLaunch(graph, stream), NAN_ERROR,
              "step 2 of 2 of the graph, a call of `scale`: `scale` put inf");
  TVMFFIObjectDecRef(graph), TVMFFIObjectDecRef(stream);
}

int main(void) {
  TVMFFIObjectHandle region = BEGIN("check=nan, Inf READONLY,sync");
  every_float_dtype_is_checked();
  only_a_new_nan_counts();
  the_index_follows_the_strides();
  tensors_in_containers_are_checked();
  results_are_checked();
  a_write_to_a_read_only_tensor_fails();
  declared_access_is_used();
  a_kernel_s_own_failure_is_left_alone();
  a_graph_s_steps_are_checked_and_named();
  end_region(region);
  CHECK_OK(RUN("reciprocal", TenonAnyFloat(0)));
  return 0;
}

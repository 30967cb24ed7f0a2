/* A declared function refuses a wrong call by name, before its kernel runs. */
#include "calls.h"

static _Alignas(64) float memory[64];
static TVMFFIAny received[8];
static int32_t received_count;
static char received_text[32];

PACKED(record) {
  received_count = num_args;
  for (int32_t i = 0; i < num_args; ++i) {
    received[i] = args[i];
    TVMFFIByteArray text = TenonAnyGetText(&args[i]);
    if (text.data) snprintf(received_text, sizeof received_text, "%.*s", (int)text.size, text.data);
  }
  return 0;
}

static int call_as(const char *signature, TVMFFIAny *args, int32_t count) {
  TVMFFIObjectHandle kernel = make_function(record, NULL, NULL), declared;
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("f"), kernel, 1));
  CHECK_OK(TenonFunctionDeclare(kernel, signature, &declared));
  TVMFFIObjectDecRef(kernel);
  received_count = -1;
  int status = call(declared, args, count);
  CHECK((status == 0) == (received_count >= 0));
  TVMFFIObjectDecRef(declared);
  return status;
}

#define ACCEPTS(signature, ...) CHECK_OK(call_as(signature, VALUES(__VA_ARGS__)))
#define REFUSES(kind, message, signature, ...) \
  CHECK_FAILS(call_as(signature, VALUES(__VA_ARGS__)), kind, message)

/* A tensor of this shape, with the fields that follow set too. */
#define TENSOR(dtype_, shape_, ...)                                                            \
  TenonAnyDLTensor(&(DLTensor){.data = memory, .ndim = COUNT(((int64_t[]){LIST shape_})),      \
                               .dtype = dtype_, .shape = (int64_t[]){LIST shape_}, __VA_ARGS__})
#define LIST(...) __VA_ARGS__
#define ON(type, id) .device = {type, id}
#define FLOATS(...) TENSOR(F32, (__VA_ARGS__), ON(kDLCPU, 0))
#define STRIDED(shape, ...) TENSOR(F32, shape, ON(kDLCPU, 0), .strides = (int64_t[]){__VA_ARGS__})
#define OFFSET(bytes) TENSOR(F32, (2), ON(kDLCPU, 0), .byte_offset = bytes)
#define DOUBLES(...) TENSOR(TenonDataType(kDLFloat, 64), (__VA_ARGS__), ON(kDLCPU, 0))
#define AT(type, id) TENSOR(F32, (2), ON(type, id))

static void counts_and_types(void) {
  const char *both = "a: int, b: str";
  REFUSES("TypeError", "f: b is missing: it has 1 of 2 arguments", both, TenonAnyInt(1));
  REFUSES("TypeError", "f: it takes 1 argument, not 2", "a: int", TenonAnyInt(1), TenonAnyInt(2));
  REFUSES("TypeError", "f: a must be int, not float", "a: int", TenonAnyFloat(1));
  REFUSES("TypeError", "a must be int, not None", "a: int = 3", TenonAnyNone());
  REFUSES("TypeError", "a must be bool, not int", "a: bool", TenonAnyInt(2));
  REFUSES("TypeError", "a must be str, not bytes", "a: str", TenonAnyBytes(BYTES("text")));
  REFUSES("TypeError", "x must be a tensor, uint8[_], not bytes", "inout x: uint8[_]",
          TenonAnyBytes(BYTES("text")));
  REFUSES("TypeError", "a must be float, not a tensor", "a: float", FLOATS(1));
  REFUSES("ValueError", "x is an invalid tensor", "x: T[_]", FLOATS(-1));
  ACCEPTS("a: any, x: T[n] = None, n: int = None", FLOATS(1), TenonAnyNone(), TenonAnyNone());
}

static void defaults_are_added_and_numbers_converted(void) {
  ACCEPTS("a: float, b: int, c: bool, d: float = -1e-5, e: str = 'a long default', f: T[] = None",
          TenonAnyInt(2), TenonAnyBool(1), TenonAnyInt(1));
  CHECK(received_count == 6 && !strcmp(received_text, "a long default"));
  CHECK(received[0].type_index == kTVMFFIFloat && received[0].v_float64 == 2);
  CHECK(received[1].type_index == kTVMFFIInt && received[2].type_index == kTVMFFIBool);
  CHECK(received[3].v_float64 == -1e-5 && received[5].type_index == kTVMFFINone);
  REFUSES("ValueError", "k must be 3 (from x), not 4", "x: T[k], k: int = 4", FLOATS(3));
}

static void dtypes(void) {
  ACCEPTS("x: float32|float64[_], y: float32|float64[_]", FLOATS(1), DOUBLES(1));
  ACCEPTS("x: T[_], y: U[_], z: T[_]", FLOATS(1), DOUBLES(1), FLOATS(2));
  REFUSES("TypeError", "f: x must have dtype float32 or int8, not float64", "x: float32|int8[_]",
          DOUBLES(1));
  REFUSES("TypeError", "y must have dtype float32 (as x has), not float64", "x: T[_], y: T[_]",
          FLOATS(1), DOUBLES(1));
  REFUSES("TypeError", "x must have dtype float32, not float64", "x: T[_], y: T=float32[_]",
          DOUBLES(1), DOUBLES(1));
}

static void shapes(void) {
  const char *matvec = "a: T[m, n], x: T[n]", *rows = "x: T[..., n], y: T[..., 2]";
  ACCEPTS(matvec, FLOATS(2, 3), FLOATS(3));
  ACCEPTS(matvec, FLOATS(2, 0), FLOATS(0));
  REFUSES("ValueError", "f: x must have shape [n] with n = 3 (from a), not [4]", matvec,
          FLOATS(2, 3), FLOATS(4));
  REFUSES("ValueError", "a must have shape [m, n], not [2]", matvec, FLOATS(2), FLOATS(2));
  REFUSES("ValueError", "x must have shape [], not [1]", "x: T[]", FLOATS(1));
  ACCEPTS(rows, FLOATS(5), FLOATS(2));
  ACCEPTS(rows, FLOATS(3, 4, 5), FLOATS(3, 4, 2));
  REFUSES("ValueError", "with ... = [3, 4] (from x), not [12, 2]", rows, FLOATS(3, 4, 5),
          FLOATS(12, 2));
  REFUSES("ValueError", "y must have shape [..., 2], not [3]", rows, FLOATS(5), FLOATS(3));
}

static void sizes_with_constants(void) {
  ACCEPTS("w: T[k/8], x: T[k], y: T[2*k], z: T[k+1], v: T[k-1]", FLOATS(1), FLOATS(8), FLOATS(16),
          FLOATS(9), FLOATS(7));
  REFUSES("ValueError", "with k = 16 (from x), so k/8 = 2, not [3]", "x: T[k], w: T[k/8]",
          FLOATS(16), FLOATS(3));
  REFUSES("ValueError", "with k = 12 (from x)", "x: T[k], w: T[k/8]", FLOATS(12), FLOATS(1));
  REFUSES("ValueError", "x must have shape [2*d] for some whole d", "x: T[d*2]", FLOATS(3));
  REFUSES("ValueError", "x must have shape [b+1]", "x: T[b+1]", FLOATS(0));
  REFUSES("ValueError", "k = 2 (from the argument), not [3]", "k: int, y: T[k]", TenonAnyInt(2),
          FLOATS(3));
  REFUSES("ValueError", "k is a size, and must be 0 or more, not -1", "k: int, y: T[k+1]",
          TenonAnyInt(-1), FLOATS(0));
}

static void layouts(void) {
  ACCEPTS("x: T[_, _]", STRIDED((1, 3), 99, 1));
  REFUSES("ValueError", "x must be contiguous, but has shape [2, 3] and strides [4, 1]",
          "x: T[_, _]", STRIDED((2, 3), 4, 1));
  ACCEPTS("x: T[_, _] rows, y: T[_, _] strided", STRIDED((2, 3), 4, 1), STRIDED((2, 3), 1, 2));
  REFUSES("ValueError", "x must have a last stride of 1", "x: T[_, _] rows", STRIDED((2, 3), 1, 2));
  ACCEPTS("x: T[_], y: T[_] align(16), z: T[_] align(1)", OFFSET(4), OFFSET(16), OFFSET(1));
  REFUSES("ValueError", "x must be aligned to 4 bytes, not 2", "x: T[_] strided", OFFSET(2));
  REFUSES("ValueError", "x must be aligned to 16 bytes, not 8", "x: T[_] align(16)", OFFSET(8));
}

static void devices(void) {
  ACCEPTS("cpu: x: T[_], y: T[_]", AT(kDLCPU, 0), AT(kDLCUDAHost, 1));
  ACCEPTS("cuda|rocm: n: T[_] host, x: T[_], y: T[_]", AT(kDLCPU, 0), AT(kDLCUDA, 1),
          AT(kDLCUDAManaged, 1));
  ACCEPTS("ascend: x: T[_], y: T[_]", AT(kDLAscend, 0), AT(kDLExtDev, 0));
  REFUSES("ValueError", "f: x must be on cpu or rocm, not cuda:1", "cpu|hip: x: T[_]",
          AT(kDLCUDA, 1));
  REFUSES("ValueError", "y must be on cuda:0 (as x is), not cuda:1", "x: T[_], y: T[_]",
          AT(kDLCUDA, 0), AT(kDLCUDA, 1));
  REFUSES("ValueError", "x must be on the host, not cuda:0", "x: T[_] host", AT(kDLCUDA, 0));
}

static void a_read_only_tensor_is_an_input_only(void) {
  TVMFFIObjectHandle tensor = read_only(FLOATS(2).v_ptr);
  TVMFFIAny offered = {.type_index = kTVMFFIObjectRValueRef, .v_ptr = &tensor};
  ACCEPTS("x: T[2], y: any, z: T[2]", TenonAnyObject(tensor), TenonAnyObject(tensor), offered);
  REFUSES("ValueError", "f: y is written, but is read-only", "out y: T[2]", TenonAnyObject(tensor));
  REFUSES("ValueError", "read-only", "inout y: T[2]", offered);
  REFUSES("ValueError", "read-only", "scratch y: T[2]", TenonAnyObject(tensor));
  TVMFFIObjectDecRef(tensor);
}

int main(void) {
  counts_and_types();
  defaults_are_added_and_numbers_converted();
  dtypes();
  shapes();
  sizes_with_constants();
  layouts();
  devices();
  a_read_only_tensor_is_an_input_only();
  return 0;
}

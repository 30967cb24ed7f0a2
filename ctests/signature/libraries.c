/* What a library says of its functions is honoured by whoever looks them up. */
#include "calls.h"

static void a_library_declares_its_own(void) {
  float data[] = {1, 2};
  DLTensor x = TenonDLTensor(data, F32, SHAPE(2));
  TVMFFIObjectHandle module, scale, names;
  CHECK_OK(TenonModuleLoad(KERNEL("declared"), &module));
  CHECK_OK(TenonModuleGetFunction(module, "scale", &scale));
  CHECK_OK(call(scale, VALUES(TenonAnyDLTensor(&x))));
  CHECK(data[0] == 3 && data[1] == 6);
  CHECK_FAILS(call(scale, VALUES(TenonAnyInt(1))), "TypeError", "scale: x must be a tensor");
  CHECK_FAILS(TenonFunctionDeclare(scale, "x: float32[_]", &names), "ValueError",
              "scale: x is already declared inout, not read");
  TVMFFIObjectDecRef(scale);

  TVMFFIAny found;
  CHECK_OK(CALL(&found, "ffi.ModuleGetFunction", TenonAnyObject(module), TenonAnyString("scale"),
                TenonAnyBool(1)));
  CHECK_FAILS(call(found.v_obj, NULL, 0), "TypeError", "scale: x is missing");
  TenonAnyRelease(&found);

  CHECK_FAILS(TenonModuleGetFunction(module, "misdeclared", &scale), "ValueError",
              "misdeclared: bad signature");
  int64_t count;
  CHECK_OK(TenonModuleListFunctions(module, &names));
  CHECK_OK(TenonContainerSize(names, &count));
  CHECK(count == 3);
  TVMFFIObjectDecRef(names);
  TVMFFIObjectDecRef(module);
  CHECK_FAILS(TenonModuleLoad(KERNEL("misspelt"), &module), NULL, "__tvm_ffi_scael");
}

static void a_signature_lists_every_parameter_of_a_typed_export(void) {
  TVMFFIObjectHandle module, copy;
  CHECK_OK(TenonModuleLoad(KERNEL("miscounted"), &module));
  CHECK_FAILS(TenonModuleGetFunction(module, "copy", &copy), "ValueError",
              "copy: bad signature: the function has 3 parameters");
  TVMFFIObjectDecRef(module);
}

static int64_t misaligned_arrays_seen(TVMFFIObjectHandle add_one, int x_start, int y_start) {
  _Alignas(64) float from[8] = {0, 1, 2, 3, 4, 5, 6, 7}, to[8] = {0};
  DLTensor x = TenonDLTensor(from + x_start, F32, SHAPE(4));
  DLTensor y = TenonDLTensor(to + y_start, F32, SHAPE(4));
  TVMFFIAny args[] = {TenonAnyObject(read_only(&x)), TenonAnyDLTensor(&y)}, seen = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(add_one, args, 2, &seen));
  for (int i = 0; i < 8; ++i) {
    int is_written = i >= y_start && i < y_start + 4;
    CHECK(to[i] == (is_written ? i - y_start + x_start + 1 : 0));
  }
  TenonAnyRelease(&args[0]);
  return seen.v_int64;
}

static void code_from_tvm_gets_aligned_arrays(void) {
  TVMFFIObjectHandle add_one = function_in(KERNEL("like_tvm"), "add_one"), declared;
  CHECK_OK(TenonFunctionDeclare(add_one, "x: float32[n], out y: float32[n]", &declared));
  for (int starts = 0; starts < 9; ++starts) {
    CHECK(misaligned_arrays_seen(add_one, starts / 3, starts % 3) == 0);
    CHECK(misaligned_arrays_seen(declared, starts / 3, starts % 3) == 0);
  }
  _Alignas(64) float data[4] = {0};
  DLTensor x = TenonDLTensor(data + 1, F32, SHAPE(2));
  TVMFFIAny fixed = TenonAnyObject(read_only(&x));
  CHECK_FAILS(call(declared, VALUES(fixed, fixed)), "ValueError", "add_one: y is written");
  TenonAnyRelease(&fixed);
  TVMFFIObjectDecRef(declared);
  TVMFFIObjectDecRef(add_one);
}

static void the_stock_lookup_gives_that_code_as_it_is(void) {
  TVMFFIObjectHandle module;
  TVMFFIAny found;
  CHECK_OK(TenonModuleLoad(KERNEL("like_tvm"), &module));
  CHECK_OK(CALL(&found, "ffi.ModuleGetFunction", TenonAnyObject(module), TenonAnyString("add_one"),
                TenonAnyBool(1)));
  CHECK(misaligned_arrays_seen(found.v_obj, 1, 1) == 2);
  TenonAnyRelease(&found);
  TVMFFIObjectDecRef(module);
}

int main(void) {
  a_library_declares_its_own();
  a_signature_lists_every_parameter_of_a_typed_export();
  code_from_tvm_gets_aligned_arrays();
  the_stock_lookup_gives_that_code_as_it_is();
  return 0;
}

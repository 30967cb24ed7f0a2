/* Functions know their names. */
#include "fixtures.h"

PACKED(nothing) { return 0; }

static void check_name(TVMFFIObjectHandle function, const char *name, const char *repr) {
  TVMFFIAny found[3];
  CHECK_OK(TenonFunctionGetName(function, &found[0]));
  CHECK_OK(CALL(&found[1], "tenon.FunctionGetName", TenonAnyObject(function)));
  CHECK_OK(CALL(&found[2], "ffi.ReprPrint", TenonAnyObject(function)));
  for (int i = 0; i < 2; ++i) name ? CHECK_TEXT(&found[i], name) : CHECK(!found[i].type_index);
  CHECK_TEXT(&found[2], repr);
  for (int i = 0; i < 3; ++i) TenonAnyRelease(&found[i]);
}

static void a_library_function_has_the_name_that_it_was_found_by(void) {
  TVMFFIAny module, function;
  CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_rms_norm", (void *)nothing));
  CHECK_OK(call_global("ffi.SystemLib", NULL, 0, &module));
  CHECK_OK(TenonModuleGetFunction(module.v_obj, "rms_norm", (void **)&function.v_obj));
  check_name(function.v_obj, "rms_norm", "ffi.Function(rms_norm)");
  TVMFFIObjectDecRef(function.v_obj);
  TenonAnyRelease(&module);
}

static void a_global_has_a_name_while_it_is_registered(void) {
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL);
  check_name(function, NULL, "ffi.Function");
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("my.global"), function, 0));
  check_name(function, "my.global", "ffi.Function(my.global)");
  TVMFFIAny removed, name = make_string("my.global");
  CHECK_OK(CALL(&removed, "ffi.FunctionRemoveGlobal", name));
  check_name(function, NULL, "ffi.Function");
  TenonAnyRelease(&name);
  TVMFFIObjectDecRef(function);

  CHECK_OK(TVMFFIFunctionGetGlobal(BYTES("ffi.ArraySize"), &function));
  check_name(function, "ffi.ArraySize", "ffi.Function(ffi.ArraySize)");
  TVMFFIObjectDecRef(function);
}

static void a_method_is_named_after_its_type(void) {
  int32_t type = TVMFFITypeGetOrAllocIndex(BYTES("my.Type"), -1, 1, 0, 1, kTVMFFIObject);
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL);
  TVMFFIMethodInfo info = {.name = TenonByteArray("run"), .method = TenonAnyObject(function)};
  CHECK_OK(TVMFFITypeRegisterMethod(type, &info));
  check_name(function, "my.Type.run", "ffi.Function(my.Type.run)");
  TVMFFIObjectDecRef(function);
}

int main(void) {
  a_library_function_has_the_name_that_it_was_found_by();
  a_global_has_a_name_while_it_is_registered();
  a_method_is_named_after_its_type();
  TVMFFIAny name;
  CHECK_FAILS(TenonFunctionGetName(NULL, &name), "ValueError", "`function` is NULL");
  return 0;
}

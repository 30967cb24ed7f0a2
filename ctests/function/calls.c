/* Making and calling functions. */
#include "fixtures.h"

PACKED(sum_with_self) {
  *result = TenonAnyInt(*(int *)self);
  for (int32_t i = 0; i < num_args; ++i) result->v_int64 += args[i].v_int64;
  return 0;
}

PACKED(fail) { return TenonErrorRaise("KeyError", "no key %d", 7); }
PACKED(fail_silently) { return -1; }
PACKED(leave_error_to_python) { return -2; }

static void callback_gets_self_and_arguments(void) {
  int self = 100;
  TVMFFIObjectHandle function = make_function(sum_with_self, &self, count_release);
  TVMFFIAny args[] = {TenonAnyInt(1), TenonAnyInt(20)}, result = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(function, args, 2, &result));
  CHECK(result.type_index == kTVMFFIInt && result.v_int64 == 121);
  CHECK_OK(TVMFFIFunctionCall(function, NULL, 0, &result));
  CHECK(result.v_int64 == 100);
  CHECK_OK(TenonFunctionTryCall(function, args, 1, &result));
  CHECK(result.v_int64 == 101);

  /* Inlined callers go straight to the cell. */
  CHECK_OK(TVMFFIFunctionGetCellPtr(function)->safe_call(function, args + 1, 1, &result));
  CHECK(result.v_int64 == 120);
  TVMFFIObjectDecRef(function);
  CHECK(self == 101);
}

static void status_passes_through(void) {
  TVMFFIObjectHandle failing = make_function(fail, NULL, NULL);
  TVMFFIObjectHandle python = make_function(leave_error_to_python, NULL, NULL);
  TVMFFIAny result = TenonAnyNone();
  CHECK_FAILS(TVMFFIFunctionCall(failing, NULL, 0, &result), "KeyError", "no key 7");
  CHECK(TVMFFIFunctionCall(python, NULL, 0, &result) == -2);
  CHECK(TenonErrorTake() == NULL);
  TVMFFIObjectDecRef(failing);
  TVMFFIObjectDecRef(python);
}

static void only_functions_are_called(void) {
  TVMFFIAny string = make_string("not a function"), result = TenonAnyNone();
  CHECK_FAILS(TVMFFIFunctionCall(string.v_obj, NULL, 0, &result), "TypeError", "ffi.String");
  CHECK_FAILS(TVMFFIFunctionCall(NULL, NULL, 0, &result), NULL, "NULL");
  TenonAnyRelease(&string);
}

static void check_error_is_returned(TVMFFISafeCallType call, const char *kind) {
  TVMFFIObjectHandle function = call ? make_function(call, NULL, NULL) : NULL;
  TVMFFIAny result = TenonAnyNone();
  CHECK(TenonFunctionTryCall(function, NULL, 0, &result) == -1);
  CHECK(result.type_index == kTVMFFIError && TenonErrorTake() == NULL);
  CHECK(!kind || bytes_equal(TVMFFIErrorGetCellPtr(result.v_obj)->kind, kind));
  TenonAnyRelease(&result);
  TVMFFIObjectDecRef(function);
}

static void builtins_check_their_arguments(void) {
  TVMFFIAny result;
  CHECK_FAILS(call_global("ffi.ArraySize", NULL, 0, &result), "TypeError", "ffi.ArraySize");
  CHECK_FAILS(CALL(&result, "ffi.ArraySize", TenonAnyFloat(1)), "TypeError", "float");
}

static void function_from_addresses_owns_its_self(void) {
  int self = 5;
  TVMFFIAny function, result = TenonAnyNone();
  CHECK_OK(CALL(&function, "ffi.FunctionFromExternC", TenonAnyPointer(&self),
                TenonAnyPointer((void *)sum_with_self), TenonAnyPointer((void *)count_release)));
  CHECK_OK(TVMFFIFunctionCall(function.v_obj, NULL, 0, &result));
  TenonAnyRelease(&function);
  CHECK(result.v_int64 == 5 && self == 6);
}

int main(void) {
  callback_gets_self_and_arguments();
  status_passes_through();
  only_functions_are_called();
  check_error_is_returned(fail, "KeyError");
  check_error_is_returned(leave_error_to_python, "EnvErrorAlreadySet");
  check_error_is_returned(fail_silently, NULL);
  check_error_is_returned(NULL, NULL);
  builtins_check_their_arguments();
  function_from_addresses_owns_its_self();
  return 0;
}

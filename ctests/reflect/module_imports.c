/* Threads share a module, and inlined code takes each of its imports for a Module. */
#include "check.h"

int main(void) {
  TVMFFIAny module, other, list, modules, lists, read = TenonAnyNone();
  CHECK_OK(CALL(&module, "ffi.SystemLib", TenonAnyString("first_")));
  CHECK_OK(CALL(&other, "ffi.SystemLib", TenonAnyString("second_")));
  CHECK_OK(CALL(&list, "ffi.List", TenonAnyInt(1)));
  CHECK_OK(CALL(&modules, "ffi.Array", other));
  CHECK_OK(CALL(&lists, "ffi.Array", other, list));

  const TVMFFIFieldInfo *field = TVMFFIGetTypeInfo(kTVMFFIModule)->fields;
  CHECK(bytes_equal(field->name, "imports_"));
  void *address = (char *)module.v_obj + field->offset;
  TVMFFIFieldSetter set;
  memcpy(&set, &field->setter, sizeof set);

  CHECK_OK(set(address, &modules));
  CHECK_FAILS(set(address, &lists), "TypeError", "ffi.List");
  TVMFFIObjectHandle offered = lists.v_obj;
  TVMFFIObjectIncRef(offered);
  TVMFFIAny moved = {.type_index = kTVMFFIObjectRValueRef, .v_ptr = &offered};
  CHECK_FAILS(set(address, &moved), "TypeError", "ffi.List");
  TVMFFIObjectDecRef(offered);
  CHECK_FAILS(set(address, NULL), "ValueError", "NULL");
  CHECK_OK(field->getter(address, &read));
  CHECK(read.v_obj == modules.v_obj);

  TVMFFIAny *owned[] = {&module, &other, &list, &modules, &lists, &read};
  for (int at = 0; at < COUNT(owned); at++) TenonAnyRelease(owned[at]);
  return 0;
}

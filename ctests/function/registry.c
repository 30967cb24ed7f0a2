/* The table of global functions. */
#include "fixtures.h"

PACKED(give_self) {
  *result = TenonAnyPointer(self);
  return 0;
}

static int set_global(const char *name, void *self, void (*deleter)(void *), int replace) {
  TVMFFIObjectHandle function = make_function(give_self, self, deleter);
  int status = TVMFFIFunctionSetGlobal(BYTES(name), function, replace);
  TVMFFIObjectDecRef(function);
  return status;
}

static void *self_of(const char *name) {
  TVMFFIAny result;
  CHECK_OK(call_global(name, NULL, 0, &result));
  return result.v_ptr;
}

static int remove_global(const char *name) {
  TVMFFIAny result;
  CHECK_OK(CALL(&result, "ffi.FunctionRemoveGlobal", TenonAnyString(name)));
  return (int)result.v_int64;
}

static int is_listed(const char *name) {
  TVMFFIAny lister, index = TenonAnyInt(-1), count = TenonAnyNone(), item = TenonAnyNone();
  int found = 0;
  CHECK_OK(call_global("ffi.FunctionListGlobalNamesFunctor", NULL, 0, &lister));
  CHECK_OK(TVMFFIFunctionCall(lister.v_obj, &index, 1, &count));
  for (index.v_int64 = 0; index.v_int64 < count.v_int64; ++index.v_int64) {
    CHECK_OK(TVMFFIFunctionCall(lister.v_obj, &index, 1, &item));
    found += bytes_equal(TenonAnyGetText(&item), name);
    TenonAnyRelease(&item);
  }
  CHECK_FAILS(TVMFFIFunctionCall(lister.v_obj, &index, 1, &item), NULL, "");
  TenonAnyRelease(&lister);
  return found;
}

static void unknown_name_is_null_not_an_error(void) {
  TVMFFIObjectHandle function = &function;
  CHECK_OK(TVMFFIFunctionGetGlobal(BYTES("no.such"), &function));
  CHECK(function == NULL && TenonErrorTake() == NULL);
  CHECK_OK(TVMFFIFunctionGetGlobal(&(TVMFFIByteArray){"ffi.Arrayed", 9}, &function));
  CHECK(function != NULL);
  TVMFFIObjectDecRef(function);
}

static void replaced_and_removed_functions_are_released(void) {
  const char *name = "test.größe mit Leerzeichen";
  int first = 0, second = 0, refused = 0;
  CHECK_OK(set_global(name, &first, count_release, 0));
  CHECK_FAILS(set_global(name, &refused, count_release, 0), "RuntimeError", name);
  CHECK(self_of(name) == &first && first == 0 && refused == 1 && is_listed(name) == 1);
  CHECK_OK(set_global(name, &second, count_release, 1));
  CHECK(self_of(name) == &second && first == 1 && is_listed(name) == 1);
  CHECK(remove_global(name) == 1 && second == 1);
  CHECK(remove_global(name) == 0 && !is_listed(name));
}

static void only_functions_are_registered(void) {
  TVMFFIAny string = make_string("not a function");
  CHECK_FAILS(TVMFFIFunctionSetGlobal(BYTES("test.string"), string.v_obj, 0), "TypeError", "");
  TVMFFIMethodInfo info = {.name = *BYTES("test.string"), .method = string};
  CHECK_FAILS(TVMFFIFunctionSetGlobalFromMethodInfo(&info, 0), "TypeError", "");
  CHECK(strong_count(string.v_obj) == 1 && !is_listed("test.string"));
  TenonAnyRelease(&string);
}

static void metadata_is_copied(void) {
  char metadata[] = "{\"note\": 1}";
  TVMFFIMethodInfo info = {.name = *BYTES("test.described"), .metadata = *BYTES(metadata)};
  info.method = TenonAnyObject(make_function(give_self, NULL, NULL));
  CHECK_OK(TVMFFIFunctionSetGlobalFromMethodInfo(&info, 0));
  TenonAnyRelease(&info.method);
  metadata[0] = 'X';
  TVMFFIAny result;
  CHECK_OK(CALL(&result, "ffi.GetGlobalFuncMetadata", TenonAnyString("test.described")));
  CHECK_TEXT(&result, "{\"note\": 1}");
  TenonAnyRelease(&result);
}

static void register_another(void *self) { CHECK_OK(set_global("test.heir", self, NULL, 1)); }

PACKED(remove_itself) {
  CHECK(remove_global("test.removes_itself") == 1 && *(int *)self == 0);
  return 0;
}

static void callbacks_may_use_the_registry(void) {
  int marks[2], released = 0;
  CHECK_OK(set_global("test.reenters", &marks[0], register_another, 0));
  CHECK_OK(set_global("test.reenters", &marks[1], register_another, 1));
  CHECK(self_of("test.heir") == &marks[0]);
  CHECK(remove_global("test.reenters") && self_of("test.heir") == &marks[1]);

  TVMFFIObjectHandle function = make_function(remove_itself, &released, count_release);
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("test.removes_itself"), function, 0));
  TVMFFIObjectDecRef(function);
  self_of("test.removes_itself");
  CHECK(released == 1);
}

static int contested_releases;

static void *register_and_look_up(void *thread) {
  for (intptr_t i = 0; i < scaled(1000, 50); ++i) {
    char name[48];
    snprintf(name, sizeof name, "test.thread%d.%d", (int)(intptr_t)thread, (int)i);
    CHECK_OK(set_global(name, (void *)(i + 1), NULL, 0));
    CHECK_OK(set_global("test.contested", &contested_releases, count_release, 1));
    CHECK(self_of(name) == (void *)(i + 1) && self_of("test.contested") == &contested_releases);
  }
  return NULL;
}

static void four_threads_lose_no_entry(void) {
  run_threads(4, register_and_look_up);
  for (intptr_t i = 0; i < 4 * scaled(1000, 50); ++i) {
    char name[48];
    snprintf(name, sizeof name, "test.thread%d.%d", (int)(i % 4), (int)(i / 4));
    CHECK(self_of(name) == (void *)(i / 4 + 1));
  }
  CHECK(remove_global("test.contested") && contested_releases == 4 * scaled(1000, 50));
}

int main(void) {
  unknown_name_is_null_not_an_error();
  replaced_and_removed_functions_are_released();
  only_functions_are_registered();
  metadata_is_copied();
  callbacks_may_use_the_registry();
  four_threads_lose_no_entry();
  return 0;
}

/* A shared library as a module: its functions, their descriptions, imports and context symbols. */
#include "modules.h"

#define NONE TenonAnyNone()
#define YES TenonAnyBool(1)
#define NO TenonAnyBool(0)
#define TEXT TenonAnyString

static TVMFFIAny result;

PACKED(give_five) {
  *result = TenonAnyInt(5);
  return 0;
}

static void check_answer(const char *global, TVMFFIAny module, const char *name, const char *text) {
  CHECK_OK(CALL(&result, global, module, TEXT(name), NO));
  if (text) CHECK_TEXT(&result, text);
  else CHECK(result.type_index == kTVMFFINone);
  TenonAnyRelease(&result);
}

static void latest_context_symbol_fills_the_slot(void) {
  static int older, newer;
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("test_context_slot", &older));
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("test_context_slot", &newer));
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("test_slot_that_no_library_has", &older));
  TVMFFIAny module = load(KERNEL("basic"));
  CHECK(ask(module, "context_slot", NONE) == (intptr_t)&newer);
  TenonAnyRelease(&module);
}

static void library_describes_itself(void) {
  TVMFFIAny module;
  CHECK_OK(CALL(&module, "ffi.ModuleLoadFromFile", TEXT(KERNEL("basic"))));
  CHECK(module.type_index == kTVMFFIModule && ask(module, "twice", TenonAnyInt(21)) == 42);
  CHECK(ask(module, "first_argument", NONE) == 0);
  CHECK_FAILS(call_in(module, "thrice", NONE, &result), NULL, "thrice");
  check_answer("ffi.ModuleGetFunction", module, "thrice", NULL);
  check_answer("ffi.ModuleGetFunctionDoc", module, "twice", "Doubles a number.");
  check_answer("ffi.ModuleGetFunctionMetadata", module, "twice", "{\"pure\":true}");
  check_answer("ffi.ModuleGetFunctionDoc", module, "make_counter", NULL);
  CHECK_OK(CALL(&result, "ffi.ModuleImplementsFunction", module, TEXT("twice"), NO));
  CHECK(result.v_int64);
  CHECK(!CALL(&result, "ffi.ModuleGetPropertyMask", module) && result.v_int64 == 3);
  CHECK_OK(CALL(&result, "ffi.ModuleGetKind", module));
  CHECK_TEXT(&result, "library");
  TenonAnyRelease(&result);
  CHECK_FAILS(CALL(&result, "ffi.ModuleWriteToFile", module, TEXT("x"), TEXT("o")), "RuntimeError",
              "WriteToFile");

  /* A name does not end at a NUL inside it. */
  TVMFFIAny name;
  CHECK_OK(TVMFFIStringFromByteArray(&(TVMFFIByteArray){"twice\0", 7}, &name));
  CHECK(!CALL(&result, "ffi.ModuleImplementsFunction", module, name, NO) && !result.v_int64);

  uint32_t before = strong_count(module.v_obj);
  CHECK_OK(CALL(&result, "ffi.ModuleGlobalsAdd", module));
  CHECK(strong_count(module.v_obj) == before + 1);
  CHECK_OK(CALL(&result, "ffi.ModuleGlobalsRemove", module));
  CHECK(strong_count(module.v_obj) == before);
  TenonAnyRelease(&module);
}

static void functions_outlive_their_module(void) {
  TVMFFIAny module = load(KERNEL("basic")), counter, one = TenonAnyInt(1);
  TVMFFIObjectHandle twice;
  CHECK_OK(TenonModuleGetFunction(module.v_obj, "twice", &twice));
  CHECK_OK(call_in(module, "make_counter", NONE, &counter));
  TenonAnyRelease(&module);
  CHECK(!TVMFFIFunctionCall(twice, &one, 1, &result) && result.v_int64 == 2);
  TVMFFIObjectDecRef(twice);
  CHECK(!TVMFFIFunctionCall(counter.v_obj, NULL, 0, &result) && result.v_int64 == 1);
  CHECK_FAILS(TenonModuleGetFunction(counter.v_obj, "twice", &twice), "TypeError", "ffi.Function");
  TenonAnyRelease(&counter);
}

static void imports_are_searched_then_globals(void) {
  TVMFFIAny module = load(KERNEL("basic"));
  TVMFFIAny first = load(KERNEL("version_1")), second = load(KERNEL("version_2"));
  CHECK_FAILS(call_in(module, "call_import", TEXT("version"), &result), "RuntimeError", "version");
  CHECK_OK(CALL(&result, "ffi.ModuleImportModule", module, first));
  CHECK_OK(CALL(&result, "ffi.ModuleImportModule", first, second));
  CHECK_FAILS(CALL(&result, "ffi.ModuleImportModule", second, module), "RuntimeError", "");
  CHECK_FAILS(CALL(&result, "ffi.ModuleImportModule", module, module), "RuntimeError", "");
  TenonAnyRelease(&first);
  TenonAnyRelease(&second);
  CHECK(ask(module, "version", NONE) == 1 && ask(module, "call_import", TEXT("version")) == 1);
  check_answer("ffi.ModuleGetFunction", module, "version", NULL);

  TVMFFIObjectHandle global = make_function(give_five, NULL, NULL);
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("test.five"), global, 0));
  TVMFFIObjectDecRef(global);
  CHECK(ask(module, "call_import", TEXT("test.five")) == 5);

  CHECK_OK(CALL(&result, "ffi.ModuleClearImports", module));
  CHECK(!CALL(&result, "ffi.ModuleImplementsFunction", module, TEXT("version"), YES));
  CHECK(!result.v_int64);
  TenonAnyRelease(&module);
}

/* The library has one slot for its module, however often it is loaded. */
static void earlier_module_works_after_a_later_one_is_released(void) {
  TVMFFIAny earlier = load(KERNEL("basic")), later = load(KERNEL("basic"));
  TenonAnyRelease(&later);
  CHECK(ask(earlier, "call_import", TEXT("test.five")) == 5);
  TenonAnyRelease(&earlier);
}

static void *load_and_call(void *unused) {
  for (int64_t i = 0; i < scaled(100, 3); ++i) {
    TVMFFIAny module = load(KERNEL("basic"));
    CHECK(ask(module, "twice", TenonAnyInt(i)) == 2 * i);
    CHECK(ask(module, "call_import", TEXT("test.five")) == 5);
    TenonAnyRelease(&module);
  }
  return unused;
}

int main(void) {
  latest_context_symbol_fills_the_slot();
  library_describes_itself();
  functions_outlive_their_module();
  imports_are_searched_then_globals();
  earlier_module_works_after_a_later_one_is_released();
  run_threads(4, load_and_call);
  return 0;
}

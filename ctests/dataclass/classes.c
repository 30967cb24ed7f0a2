/* Classes defined at run time: their storage, their initialiser, and layouts that are refused. */
#include "../reflect/classes.h"

static TVMFFIAny kwargs;

static void stores_every_kind_of_field(void) {
  int32_t type = new_type("test.Every", kTVMFFIObject);
  add_field(type, "flag", kTVMFFIBool, 24, 1);
  add_field(type, "dtype", kTVMFFIDataType, 26, 4);
  add_field(type, "device", kTVMFFIDevice, 32, 8);
  add_field(type, "int", kTVMFFIInt, 40, 8);
  add_field(type, "float", kTVMFFIFloat, 48, 8);
  add_field(type, "pointer", kTVMFFIOpaquePtr, 56, 8);
  add_field(type, "object", kTVMFFIObject, 64, 8);
  add_field(type, "any", kTVMFFIAny, 72, 16);
  CHECK_OK(finish_class(type, 88));
  TVMFFIAny list = empty_list(), object, copy;
  CHECK_OK(APPLY(&object, attribute(type, "__ffi_init__"), TenonAnyBool(1), TenonAnyDataType(F32),
                 TenonAnyDevice((DLDevice){kDLCUDA, 1}), INT(-5), INT(2), TenonAnyPointer(&list),
                 list, STR("a raw string")));
  CHECK_FAILS(set_field(object, "int", list), "TypeError", "`ffi.List` to `int`");
  CHECK_FAILS(set_field(object, "object", INT(1)), "TypeError", "`int`");
  CHECK_OK(APPLY(&copy, attribute(type, "__ffi_shallow_copy__"), object));
  RELEASE(object);
  CHECK_REPR(copy, "test.Every(flag=True, dtype=float32, device=cuda:1, int=-5, float=2, "
                   "pointer=void*, object=[], any=\"a raw string\")");
  CHECK(get_field(copy, "pointer").v_ptr == &list && strong_count(list.v_obj) == 2);
  CHECK_FAILS(APPLY(&object, attribute(type, "__ffi_shallow_copy__"), list), "TypeError",
              "Cannot copy a `ffi.List`");
  RELEASE(copy);
  CHECK(strong_count(list.v_obj) == 1);
  RELEASE(list);
}

/* StrEnum's `value` and `_str_index` are one place. */
static void two_fields_in_one_place_hold_one_reference(void) {
  int32_t type = new_type("test.Colour", index_of("ffi.StrEnum"));
  CHECK_OK(finish_class(type, 48));
  TVMFFIAny name = make_string("ultramarine"), entry, copy;
  CHECK_OK(APPLY(&entry, attribute(type, "__ffi_init__"), INT(1), name));
  CHECK_OK(APPLY(&copy, attribute(type, "__ffi_shallow_copy__"), entry));
  CHECK(strong_count(name.v_obj) == 3);
  RELEASE(entry, copy);
  CHECK(strong_count(name.v_obj) == 1);
  RELEASE(name);
}

PACKED(make_a_list) { return *result = empty_list(), 0; }

static void binds_arguments_as_python_does(void) {
  const int64_t has_default = kTVMFFIFieldFlagBitMaskHasDefault;
  int32_t type = new_type("test.Call", kTVMFFIObject);
  TVMFFIAny factory = TenonAnyObject(make_function(make_a_list, NULL, NULL));
  TVMFFIFieldInfo optional = {.flags = has_default | kTVMFFIFieldFlagBitMaskDefaultFromFactory,
                              .default_value_or_factory = factory};
  add_field_with(type, "a", kTVMFFIAny, 24, 16, optional);
  add_field(type, "b", kTVMFFIInt, 40, 8);
  add_field_with(type, "c", kTVMFFIInt, 48, 8,
                 (TVMFFIFieldInfo){.flags = kTVMFFIFieldFlagBitMaskKwOnly});
  add_field_with(type, "d", kTVMFFIInt, 56, 8,
                 (TVMFFIFieldInfo){.flags = has_default | kTVMFFIFieldFlagBitMaskInitOff,
                                   .default_value_or_factory = INT(4)});
  CHECK_OK(finish_class(type, 64));

  int released = 0;
  TVMFFIAny init = attribute(type, "__ffi_init__"), out, one = INT(1), c = STR("c");
  TVMFFIAny witness = TenonAnyObject(make_witness(&released));
  CHECK_OK(APPLY(&out, init, INT(2), kwargs, c, INT(3)));
  CHECK_REPR(out, "test.Call(a=[], b=2, c=3, d=4)");
  RELEASE(out);
  CHECK_FAILS(APPLY(&out, init, kwargs), "TypeError", "missing required argument: 'b'");
  CHECK_FAILS(APPLY(&out, init, one, witness), "TypeError", "keyword-only argument: 'c'");
  CHECK_FAILS(APPLY(&out, init, one, witness, one), "TypeError", "at most 2 positional");
  CHECK_FAILS(APPLY(&out, init, one, witness, kwargs, c), "TypeError", "an even number");
  CHECK_FAILS(APPLY(&out, init, one, witness, kwargs, STR("d"), one), "TypeError", "unexpected");
  CHECK_FAILS(APPLY(&out, init, one, witness, kwargs, STR("a"), one), "TypeError", "multiple");
  CHECK_FAILS(APPLY(&out, init, one, witness, kwargs, one, one), "TypeError", "`int` to `str`");
  CHECK_FAILS(APPLY(&out, init, one, witness, kwargs, c, c), "TypeError",
              "test.Call.__ffi_init__() field 'c':\n  Cannot convert");
  RELEASE(witness, factory);
  CHECK(released == 1);
}

static void refuses_bad_indices_and_addresses(void) {
  TVMFFIAny out, convert = INT((intptr_t)convert_as_is);
  int64_t unknown[] = {-1, 14, 127, 1 << 19, INT32_MAX, INT32_MIN, (1LL << 32) + 128};
  for (int i = 0; i < COUNT(unknown); ++i) {
    CHECK_FAILS(CALL(&out, "ffi._RegisterFFIInit", INT(unknown[i])), "ValueError", "");
    CHECK_FAILS(CALL(&out, "ffi._PyClassRegisterTypeAttrColumns", INT(unknown[i]), INT(64)),
                "ValueError", "");
  }
  int64_t unsupported[] = {-2, kTVMFFIRawStr, kTVMFFISmallStr, 63, (1LL << 32) + 1};
  for (int i = 0; i < COUNT(unsupported); ++i) {
    TVMFFIAny type = INT(unsupported[i]);
    CHECK_FAILS(CALL(&out, "ffi.MakeFieldGetter", type), "ValueError", "");
    CHECK_FAILS(CALL(&out, "ffi.MakeFieldSetter", type, INT(0), convert), "ValueError", "");
  }
  CHECK_FAILS(CALL(&out, "ffi.MakeFieldSetter", INT(1), INT(0), INT(0)), "ValueError", "NULL");
  TVMFFIAny setter = MAKE("ffi.MakeFieldSetter", INT(kTVMFFIInt), INT(0), convert);
  CHECK_FAILS(APPLY(&out, setter, TenonAnyPointer(NULL), INT(1)), "ValueError", "NULL");
  CHECK_FAILS(APPLY(&out, setter, INT(1)), "TypeError", "number of arguments");
  RELEASE(setter);

  CHECK_FAILS(finish_class(kTVMFFIInt, 64), "ValueError", "built-in");
  CHECK_FAILS(finish_class(kTVMFFIArray, 64), "ValueError", "built-in");
  CHECK_FAILS(finish_class(new_type("test.Root", -1), 64), "ValueError", "ffi.Object");
  CHECK_FAILS(finish_class(index_of("ffi.Enum"), 48), "RuntimeError", "already has");
}

static int get_number(void *field, TVMFFIAny *result) {
  *result = INT(*(int64_t *)field);
  return 0;
}

static int get_any(void *field, TVMFFIAny *result) {
  return TVMFFIAnyViewToOwnedAny(field, result);
}

/* A C++ parent's `std::optional<int64_t>` or `std::optional<int>` has the static type of an Any,
 * and the size of one or of a reference. */
static void a_parents_numbers_are_not_taken_for_references(void) {
  int32_t parent = new_type("test.WithOptionals", kTVMFFIObject);
  struct { const char *name; int64_t at, size; TVMFFIFieldGetter getter; } fields[] = {
      {"wide", 0, 16, get_number}, {"narrow", 16, 8, get_number}, {"any", 24, 16, get_any}};
  for (int i = 0; i < COUNT(fields); ++i) {
    TVMFFIFieldInfo field = {.name = TenonByteArray(fields[i].name), .size = fields[i].size,
                             .alignment = 8, .offset = HEADER + fields[i].at,
                             .getter = fields[i].getter, .field_static_type_index = kTVMFFIAny};
    CHECK_OK(TVMFFITypeRegisterField(parent, &field));
  }
  int32_t type = new_type("test.ChildOfOptionals", parent);
  CHECK_OK(finish_class(type, HEADER + 40));
  TVMFFIAny object, copy, held = MAKE("ffi.Array", INT(1));
  CHECK_OK(TVMFFIFunctionCall(attribute(type, "__ffi_new__").v_obj, NULL, 0, &object));
  int64_t *words = (int64_t *)(object.v_obj + 1);
  words[0] = 100, words[1] = 1, words[2] = 7;
  CHECK_OK(TVMFFIAnyViewToOwnedAny(&held, (TVMFFIAny *)(words + 3)));
  CHECK_OK(APPLY(&copy, attribute(type, "__ffi_shallow_copy__"), object));
  CHECK(memcmp(copy.v_obj + 1, words, 40) == 0 && strong_count(held.v_obj) == 3);
  RELEASE(object);
  RELEASE(copy);
  CHECK(strong_count(held.v_obj) == 1);
  RELEASE(held);
}

static void refuses_a_number_on_top_of_a_reference(void) {
  int32_t type = new_type("test.Union", kTVMFFIObject);
  add_field(type, "x", kTVMFFIObject, HEADER, 8);
  add_field(type, "y", kTVMFFIInt, HEADER, 8);
  CHECK_FAILS(finish_class(type, HEADER + 8), "ValueError", "overlap");
}

static void refuses_bad_layouts_and_registers_nothing(void) {
  struct { int64_t offsets[2], size; const char *why; } cases[] = {
      {{24, 40}, -1, "header"},        {{24, 40}, 23, "header"},
      {{24, 40}, 55, "`y` is not"},    {{8, 40}, 56, "`x` is not"},
      {{24, INT64_MAX}, 56, "`y` is"}, {{24, 44}, 64, "`y` is misaligned"},
      {{24, 32}, 56, "overlap"},       {{24, 40}, (1LL << 32) + 56, "32 bits"},
  };
  for (int i = 0; i < COUNT(cases); ++i) {
    char key[] = {'t', '.', (char)('A' + i), 0};
    int32_t type = new_type(key, kTVMFFIObject);
    add_field(type, "x", kTVMFFIAny, cases[i].offsets[0], 16);
    add_field(type, "y", kTVMFFIAny, cases[i].offsets[1], 16);
    CHECK_FAILS(finish_class(type, cases[i].size), "ValueError", cases[i].why);
    CHECK(attribute(type, "__ffi_new__").type_index == kTVMFFINone);
  }
  CHECK_OK(finish_class(index_of("t.A"), 56));
  CHECK_FAILS(finish_class(index_of("t.A"), 56), "RuntimeError", "already has");
}

static void *define_and_use(void *number) {
  for (int i = 0; i < 50; ++i) {
    char key[32];
    snprintf(key, sizeof key, "test.Thread%d.%d", (int)(intptr_t)number, i);
    TVMFFIAny list = empty_list(), box = new_box(define_box(key), list);
    TVMFFIAny copy = MAKE("ffi.DeepCopy", box);
    CHECK(MAKE("ffi.RecursiveEq", box, copy).v_int64);
    RELEASE(box, copy);
    CHECK(strong_count(list.v_obj) == 1);
    RELEASE(list);
  }
  return NULL;
}

int main(void) {
  kwargs = make("ffi.GetKwargsObject", NULL, 0);
  stores_every_kind_of_field();
  two_fields_in_one_place_hold_one_reference();
  binds_arguments_as_python_does();
  refuses_bad_indices_and_addresses();
  a_parents_numbers_are_not_taken_for_references();
  refuses_a_number_on_top_of_a_reference();
  refuses_bad_layouts_and_registers_nothing();
  run_threads(4, define_and_use);
  RELEASE(kwargs);
  return 0;
}

/* Objects made by type and field name, and the built-in types' fields and conversions. */
#include "classes.h"

#define CREATE(result, ...) CALL(result, "ffi.MakeObjectFromPackedArgs", __VA_ARGS__)

static void creates_by_key_or_index(void) {
  int32_t type = define_box("test.Box");
  TVMFFIAny by_key, by_index;
  CHECK_OK(CREATE(&by_key, STR("test.Box"), STR("item"), STR("more than seven bytes")));
  CHECK_OK(CREATE(&by_index, INT(type), STR("item"), by_key));
  CHECK_REPR(by_index, "test.Box(item=test.Box(item=\"more than seven bytes\"))");
  RELEASE(by_key, by_index);
}

static void refuses_bad_types_and_names_and_keeps_nothing(void) {
  int released = 0;
  TVMFFIAny out, box = STR("test.Box"), item = STR("item");
  TVMFFIAny witness = TenonAnyObject(make_witness(&released));
  CHECK_FAILS(call_global("ffi.MakeObjectFromPackedArgs", NULL, 0, &out), NULL, "takes a type");
  CHECK_FAILS(CREATE(&out, box, item), NULL, "in pairs");
  CHECK_FAILS(CREATE(&out, STR("no.Such")), NULL, "Cannot find type `no.Such`");
  CHECK_FAILS(CREATE(&out, INT(-1)), "ValueError", "no type has the index -1");
  CHECK_FAILS(CREATE(&out, INT(INT32_MAX)), "ValueError", "no type has the index");
  CHECK_FAILS(CREATE(&out, INT((1LL << 32) + index_of("test.Box"))), "ValueError", "32 bits");
  CHECK_FAILS(CREATE(&out, TenonAnyFloat(1)), "TypeError", "float");
  CHECK_FAILS(CREATE(&out, STR("ffi.Array")), "RuntimeError", "does not support reflection");
  CHECK_FAILS(CREATE(&out, box), "TypeError", "Required field `item`");
  CHECK_FAILS(CREATE(&out, box, INT(1), witness), "TypeError", "`int` to `str`");
  CHECK_FAILS(CREATE(&out, box, item, witness, STR("x"), witness), "TypeError", "have field `x`");
  CHECK_FAILS(CREATE(&out, box, item, witness, item, witness), "TypeError", "given twice");
  RELEASE(witness);
  CHECK(released == 1);
}

PACKED(make_a_list) { return *result = empty_list(), 0; }

static int make_null(TVMFFIObjectHandle *result) { return *result = NULL, 0; }

static void refuses_what_a_creator_makes_of_another_type(void) {
  TVMFFIAny out;
  int32_t liar = new_type("test.Liar", kTVMFFIObject);
  add_field(liar, "far", kTVMFFIAny, 4096, 16);
  set_hook(liar, "__ffi_new__", make_a_list);
  CHECK_FAILS(CREATE(&out, INT(liar), STR("far"), INT(1)), "TypeError", "returned a `ffi.List`");

  int32_t null = new_type("test.Null", kTVMFFIObject);
  CHECK_OK(TVMFFITypeRegisterMetadata(null, &(TVMFFITypeMetadata){.creator = make_null}));
  CHECK_FAILS(CREATE(&out, INT(null)), "TypeError", "returned a `None`");
}

static void a_field_without_accessors_is_an_error(void) {
  int32_t type = new_type("test.Hidden", kTVMFFIObject);
  TVMFFIFieldInfo field = {.name = TenonByteArray("x"), .offset = HEADER, .size = 8};
  field.field_static_type_index = kTVMFFIInt;
  CHECK_OK(TVMFFITypeRegisterField(type, &field));
  CHECK_OK(finish_class(type, HEADER + 8));
  TVMFFIAny out, blank = TenonAnyNone();
  CHECK_FAILS(CREATE(&out, INT(type), STR("x"), INT(1)), "TypeError", "has no setter");
  CHECK_OK(TVMFFIFunctionCall(attribute(type, "__ffi_new__").v_obj, NULL, 0, &blank));
  CHECK_FAILS(CALL(&out, "ffi.ReprPrint", blank), "TypeError", "has no getter");
  RELEASE(blank);
}

static void built_in_fields_check_what_they_are_given(void) {
  TVMFFIAny entry = MAKE("ffi.MakeObjectFromPackedArgs", STR("ffi.Enum"), STR("_int_index"),
                         INT(3), STR("_str_index"), STR("a rather long name"));
  TVMFFIAny state = TenonAnyNone(), out;
  TVMFFIAny init = attribute(index_of("ffi.EnumState"), "__ffi_init__");
  CHECK_OK(TVMFFIFunctionCall(init.v_obj, NULL, 0, &state));
  CHECK_REPR(state, "ffi.EnumState(entries=[], indexes={}, attrs={})");

  TVMFFIAny entries = MAKE("ffi.Array", entry), numbers = MAKE("ffi.Array", INT(1));
  CHECK_OK(set_field(state, "entries", entries));
  CHECK_FAILS(set_field(state, "entries", numbers), "TypeError", "`int` to `ffi.Object`");
  CHECK_FAILS(set_field(state, "indexes", entries), "TypeError", "ffi.Array");
  CHECK_FAILS(set_field(entry, "_str_index", INT(1)), "TypeError", "`int` to `str`");
  CHECK_REPR(state, "ffi.EnumState(entries=[ffi.Enum.a rather long name], indexes={}, attrs={})");

  const TVMFFIFieldInfo *field = find_field(entry.type_index, "_int_index");
  CHECK_FAILS(field->getter(NULL, &out), "ValueError", "NULL");
  CHECK_FAILS(((TVMFFIFieldSetter)field->setter)(entry.v_obj, NULL), "ValueError", "NULL");
  CHECK_FAILS(TVMFFIGetTypeInfo(entry.type_index)->metadata->creator(NULL), "ValueError", "NULL");
  RELEASE(state, entry, entries, numbers);
}

static void converts_between_kindred_types(void) {
  TVMFFIAny list = MAKE("ffi.List", INT(2), INT(3)), map = MAKE("ffi.Map", INT(1), list), out;
  struct { int32_t to; TVMFFIAny from; const char *text; } cases[] = {
      {kTVMFFIArray, list, "(2, 3)"},
      {kTVMFFIShape, list, "Shape(2, 3)"},
      {kTVMFFIDict, map, "{1: [2, 3]}"},
      {kTVMFFIStr, STR("a raw string"), "\"a raw string\""},
  };
  for (int i = 0; i < COUNT(cases); ++i) {
    CHECK_OK(APPLY(&out, attribute(cases[i].to, "__ffi_convert__"), cases[i].from));
    CHECK(out.type_index == cases[i].to);
    CHECK_REPR(out, cases[i].text);
    RELEASE(out);
  }
  CHECK_FAILS(APPLY(&out, attribute(kTVMFFIShape, "__ffi_convert__"), map), "TypeError",
              "Cannot cast from `ffi.Map` to `ffi.Shape`");
  RELEASE(list, map);
}

int main(void) {
  creates_by_key_or_index();
  refuses_bad_types_and_names_and_keeps_nothing();
  refuses_what_a_creator_makes_of_another_type();
  a_field_without_accessors_is_an_error();
  built_in_fields_check_what_they_are_given();
  converts_between_kindred_types();
  return 0;
}

/* Fields, methods, metadata and attributes are copied, kept, and never moved under a reader. */
#include "fixtures.h"

PACKED(nothing) { return 0; }

static int get_int(void *field, TVMFFIAny *result) {
  *result = TenonAnyInt(*(int64_t *)field);
  return 0;
}

static int32_t declare(const char *key) {
  return TVMFFITypeGetOrAllocIndex(BYTES(key), -1, 1, 0, 1, kTVMFFIObject);
}

static void fields_are_copied_and_old_arrays_stay_readable(int32_t type) {
  const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(type);
  const TVMFFIFieldInfo *first = NULL;
  char name[16];
  TVMFFIFieldInfo field = {.doc = {"a document", 5}, .size = 8, .alignment = 8, .getter = get_int};
  field.flags = kTVMFFIFieldFlagBitMaskHasDefault;
  field.default_value_or_factory = TenonAnyString("a default that is long");
  for (int i = 0; i < 40; ++i) {
    field.name = (TVMFFIByteArray){name, (size_t)snprintf(name, sizeof name, "field%d", i)};
    field.offset = 24 + 8 * i;
    CHECK_OK(TVMFFITypeRegisterField(type, &field));
    if (!first) first = info->fields;
  }
  CHECK_FAILS(TVMFFITypeRegisterField(type, &field), "InternalError", "field39");
  CHECK(info->num_fields == 40 && info->fields[39].offset == 24 + 8 * 39);
  CHECK(!strcmp(first->name.data, "field0") && !strcmp(first->doc.data, "a doc"));
  CHECK(first->getter == get_int && first->default_value_or_factory.type_index == kTVMFFIStr);
  CHECK_TEXT(&first->default_value_or_factory, "a default that is long");
  CHECK_FAILS(TVMFFITypeRegisterField(999999, &field), NULL, "999999");
}

static void methods_and_setter_functions_are_retained(int32_t type) {
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL);
  TVMFFIMethodInfo method = {.name = *BYTES("run"), .method = TenonAnyObject(function)};
  TVMFFIFieldInfo field = {.name = *BYTES("set_by_function"), .size = 8, .alignment = 8,
                           .offset = 24, .getter = get_int, .setter = function,
                           .flags = kTVMFFIFieldFlagBitSetterIsFunctionObj};
  CHECK_OK(TVMFFITypeRegisterMethod(type, &method));
  CHECK_OK(TVMFFITypeRegisterMethod(type, &method));
  CHECK_OK(TVMFFITypeRegisterField(type, &field));
  CHECK_FAILS(TVMFFITypeRegisterMethod(-1, &method), NULL, "-1");
  CHECK(strong_count(function) == 4);
  TVMFFIObjectDecRef(function);
  const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(type);
  CHECK(info->num_methods == 2 && info->methods[1].method.v_obj == function);
}

static void metadata_is_given_once(int32_t type) {
  const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(type);
  TVMFFITypeMetadata metadata = {*BYTES("doc"), NULL, 344, kTVMFFISEqHashKindTreeNode};
  CHECK(info->metadata == NULL);
  CHECK_OK(TVMFFITypeRegisterMetadata(type, &metadata));
  metadata.total_size = 32;
  CHECK_FAILS(TVMFFITypeRegisterMetadata(type, &metadata), "RuntimeError", "test.Record");
  CHECK(info->metadata->total_size == 344 && bytes_equal(info->metadata->doc, "doc"));
  CHECK(info->metadata->structural_eq_hash_kind == kTVMFFISEqHashKindTreeNode);
}

static void column_grows_in_place(int32_t type) {
  TVMFFIByteArray *name = BYTES("test.colour");
  TVMFFIAny none = TenonAnyNone(), red = TenonAnyString("a shade of red");
  CHECK(TVMFFIGetTypeAttrColumn(name) == NULL);
  CHECK_OK(TVMFFITypeRegisterAttr(kTVMFFINone, name, &none));
  const TVMFFITypeAttrColumn *column = TVMFFIGetTypeAttrColumn(name);
  CHECK(column && column->begin_index == 0);
  CHECK_OK(TVMFFITypeRegisterAttr(type, name, &red));
  CHECK_FAILS(TVMFFITypeRegisterAttr(type, name, &red), "RuntimeError", "test.colour");
  const TVMFFIAny *early = column->data;

  for (int i = 0; i < 600; ++i) {
    char key[32];
    snprintf(key, sizeof key, "test.Later%d", i);
    int32_t later = declare(key);
    CHECK_OK(TVMFFITypeRegisterAttr(later, name, (TVMFFIAny[]){TenonAnyInt(i)}));
    CHECK(later < column->size && column->data[later].v_int64 == i);
  }
  CHECK(TVMFFIGetTypeAttrColumn(name) == column);
  CHECK(column->data[kTVMFFIArray].type_index == kTVMFFINone);
  CHECK_TEXT(&column->data[type], "a shade of red");
  CHECK_TEXT(&early[type], "a shade of red");
  CHECK_FAILS(TVMFFITypeRegisterAttr(INT32_MAX, name, &red), NULL, "2147483647");
}

int main(void) {
  int32_t type = declare("test.Record");
  fields_are_copied_and_old_arrays_stay_readable(type);
  methods_and_setter_functions_are_retained(type);
  metadata_is_given_once(type);
  column_grows_in_place(type);
  /* Inlined callers look these up once, and would remember a NULL. */
  CHECK(TVMFFIGetTypeAttrColumn(BYTES("__any_hash__")));
  CHECK(TVMFFIGetTypeAttrColumn(BYTES("__any_equal__")));
  return 0;
}

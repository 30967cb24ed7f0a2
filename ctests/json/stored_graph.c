/* A graph that TVM FFI 0.1.16 saved loads as the same values, and is saved as the same bytes. */
#include "json.h"

static TVMFFIAny item(TVMFFIAny array, int64_t at) {
  TVMFFIAny value;
  CHECK_OK(CALL(&value, "ffi.ArrayGetItem", array, TenonAnyInt(at)));
  TVMFFIAny borrowed = value;
  TenonAnyRelease(&value);
  return borrowed;
}

static void check_loaded(TVMFFIAny value, const char *sample) {
  TVMFFIAny text, metadata, tree;
  CHECK_OK(CALL(&text, "ffi.ReprPrint", value));
  CHECK_TEXT(&text, quoted("(None, True, -7, 0.1, -inf, 'a/b \\'c\\'', b'\\x00\\xfe\\xff\\x01', "
                           "float16x4, cuda:1, Shape(2, 3), -1180591620717411303424, "
                           "[1, 'gr\\u00f6\\u00dfe'], [1, 'gr\\u00f6\\u00dfe'], {'k': 1, 2: None}, "
                           "{'k': [1, 'gr\\u00f6\\u00dfe']}, <root>.k)"));
  TenonAnyRelease(&text);
  CHECK(item(value, 11).v_obj == item(value, 12).v_obj);
  CHECK(item(value, 13).type_index == kTVMFFIMap && item(value, 14).type_index == kTVMFFIDict);

  CHECK_OK(parse(quoted("{'version':'1'}"), &metadata));
  CHECK_OK(CALL(&text, "ffi.ToJSONGraphString", value, metadata));
  CHECK_TEXT(&text, sample);
  TenonAnyRelease(&text);
  CHECK_OK(CALL(&tree, "ffi.ToJSONGraph", value, metadata));
  CHECK_OK(stringify(tree, &text));
  CHECK_TEXT(&text, sample);
  TVMFFIAny *owned[] = {&text, &tree, &metadata, &value};
  for (int i = 0; i < COUNT(owned); i++) TenonAnyRelease(owned[i]);
}

int main(void) {
  static char sample[4096];
  FILE *file = fopen(SAMPLE_GRAPH, "r");
  CHECK(file && fgets(sample, sizeof sample, file) && fclose(file) == 0);
  sample[strcspn(sample, "\r\n")] = 0;

  TVMFFIAny value, tree, indented;
  CHECK_OK(load(sample, &value));
  check_loaded(value, sample);

  CHECK_OK(parse(sample, &tree));
  CHECK_OK(CALL(&value, "ffi.FromJSONGraph", tree));
  check_loaded(value, sample);

  CHECK_OK(CALL(&indented, "ffi.json.Stringify", tree, TenonAnyInt(2)));
  CHECK_OK(CALL(&value, "ffi.FromJSONGraphString", indented));
  check_loaded(value, sample);
  TenonAnyRelease(&tree);
  TenonAnyRelease(&indented);

  for (size_t size = strlen(sample); size-- > 0;) {
    sample[size] = 0;
    CHECK_FAILS(load(sample, &value), "ValueError", ": line 1 column ");
  }
  return 0;
}

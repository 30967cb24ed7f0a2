/* Making and reading containers with Tenon's own functions. */
#include "fixtures.h"

static int64_t size_of(TVMFFIObjectHandle container) {
  int64_t size = -1;
  CHECK_OK(TenonContainerSize(container, &size));
  return size;
}

static void array_owns_copies_of_its_items(void) {
  int released = 0;
  char text[] = "a borrowed string";
  TVMFFIAny items[] = {TenonAnyInt(4), TenonAnyString(text),
                       TenonAnyObject(make_witness(&released))};
  TVMFFIAny item;
  TVMFFIObjectHandle array;
  CHECK_OK(TenonArrayCreate(items, 3, &array));
  TenonAnyRelease(&items[2]);
  text[0] = 'X';
  CHECK(TVMFFIObjectGetTypeIndex(array) == kTVMFFIArray && size_of(array) == 3);
  CHECK_OK(TenonArrayGet(array, 1, &item));
  CHECK_TEXT(&item, "a borrowed string");
  TenonAnyRelease(&item);
  CHECK_FAILS(TenonArrayGet(array, 3, &item), "IndexError", "3");
  CHECK_FAILS(TenonArrayGet(array, -1, &item), "IndexError", "-1");
  CHECK_OK(TenonArrayGet(array, 2, &item));
  TVMFFIObjectDecRef(array);
  CHECK(released == 0);
  TenonAnyRelease(&item);
  CHECK(released == 1);
}

static void impossible_counts_are_refused(void) {
  TVMFFIAny item = TenonAnyInt(1);
  TVMFFIObjectHandle made;
  CHECK_FAILS(TenonArrayCreate(&item, -1, &made), "ValueError", "-1");
  CHECK_FAILS(TenonMapCreate(&item, &item, -1, &made), "ValueError", "-1");
  CHECK_FAILS(TenonArrayCreate(&item, INT64_MAX, &made), NULL, "");
  CHECK_FAILS(TenonArrayCreate(&item, INT64_C(1) << 52, &made), "MemoryError", "");
  CHECK_FAILS(TenonMapCreate(&item, &item, INT64_C(1) << 52, &made), "MemoryError", "");
  CHECK_OK(TenonArrayCreate(NULL, 0, &made));
  CHECK(size_of(made) == 0);
  TVMFFIObjectDecRef(made);
}

static void map_finds_every_key_and_keeps_their_order(int count) {
  char names[300][24];
  TVMFFIAny keys[300], values[300], found;
  for (int i = 0; i < count; ++i) {
    snprintf(names[i], sizeof names[i], i % 2 ? "k%d" : "a long key %d", i);
    keys[i] = TenonAnyString(names[i]);
    values[i] = TenonAnyInt(i);
  }
  TVMFFIObjectHandle map, listed;
  CHECK_OK(TenonMapCreate(keys, values, count, &map));
  CHECK_OK(TenonMapKeys(map, &listed));
  CHECK(size_of(map) == count && size_of(listed) == count);
  for (int i = 0; i < count; ++i) {
    CHECK_OK(TenonMapGet(map, &keys[i], &found));
    CHECK(found.v_int64 == i);
    CHECK_OK(TenonArrayGet(listed, i, &found));
    CHECK_TEXT(&found, names[i]);
    TenonAnyRelease(&found);
  }
  CHECK_FAILS(TenonMapGet(map, (TVMFFIAny[]){TenonAnyString("absent")}, &found), "KeyError",
              "absent");
  TVMFFIObjectDecRef(listed);
  TVMFFIObjectDecRef(map);
}

static void keys_differ_by_type_and_the_last_value_wins(void) {
  TVMFFIAny keys[] = {TenonAnyInt(1),      TenonAnyBool(1),           TenonAnyFloat(1),
                      TenonAnyString("1"), TenonAnyBytes(BYTES("1")), TenonAnyInt(1)};
  TVMFFIAny values[COUNT(keys)], found;
  for (int i = 0; i < COUNT(keys); ++i) values[i] = TenonAnyInt(i);
  TVMFFIObjectHandle map;
  CHECK_OK(TenonMapCreate(keys, values, COUNT(keys), &map));
  CHECK(size_of(map) == 5);
  for (int i = 1; i < COUNT(keys); ++i) {
    CHECK_OK(TenonMapGet(map, &keys[i], &found));
    CHECK(found.v_int64 == i);
  }
  TVMFFIObjectDecRef(map);
}

static void lists_shapes_and_dicts_are_read_too(void) {
  TVMFFIAny list, shape, dict, found, two = TenonAnyInt(2), three = TenonAnyInt(3);
  CHECK_OK(CALL(&list, "ffi.List", two, three));
  CHECK_OK(CALL(&shape, "ffi.Shape", two, three));
  CHECK_OK(CALL(&dict, "ffi.Dict", two, three));
  CHECK(size_of(list.v_obj) == 2 && size_of(shape.v_obj) == 2 && size_of(dict.v_obj) == 1);
  CHECK(TVMFFIShapeGetCellPtr(shape.v_obj)->data[0] == 2);
  CHECK(!TenonArrayGet(list.v_obj, 1, &found) && found.v_int64 == 3);
  CHECK(!TenonArrayGet(shape.v_obj, 0, &found) && found.v_int64 == 2);
  CHECK(!TenonMapGet(dict.v_obj, &two, &found) && found.v_int64 == 3);
  CHECK_FAILS(TenonArrayGet(shape.v_obj, 2, &found), "IndexError", "2");

  TVMFFIAny string = make_string("not a container");
  CHECK_FAILS(TenonArrayGet(dict.v_obj, 0, &found), "TypeError", "ffi.Dict");
  CHECK_FAILS(TenonMapGet(list.v_obj, &two, &found), "TypeError", "ffi.List");
  CHECK_FAILS(TenonMapKeys(list.v_obj, &(TVMFFIObjectHandle){0}), "TypeError", "ffi.List");
  CHECK_FAILS(TenonContainerSize(string.v_obj, &(int64_t){0}), "TypeError", "ffi.String");
  CHECK_FAILS(CALL(&found, "ffi.Shape", two, string), "ValueError", "");
  TVMFFIAny *made[] = {&list, &shape, &dict, &string};
  for (int i = 0; i < COUNT(made); ++i) TenonAnyRelease(made[i]);
}

int main(void) {
  array_owns_copies_of_its_items();
  impossible_counts_are_refused();
  for (int count = 0; count <= 300; count += count < 20 ? 1 : 70) {
    map_finds_every_key_and_keeps_their_order(count);
  }
  keys_differ_by_type_and_the_last_value_wins();
  lists_shapes_and_dicts_are_read_too();
  return 0;
}

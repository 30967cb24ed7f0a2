/* Values that contain themselves, and copies that keep sharing or fail half way. */
#include "../reflect/classes.h"

static int32_t box_type;
static TVMFFIAny original_box;

/* A List that holds a Map that holds an object that holds an Array of the List and `extra`. */
static TVMFFIAny ring(TVMFFIAny extra) {
  TVMFFIAny list = empty_list(), array = MAKE("ffi.Array", list, extra);
  TVMFFIAny box = new_box(box_type, array), map = MAKE("ffi.Map", STR("k"), box);
  MAKE("ffi.ListAppend", list, map);
  RELEASE(array, box, map);
  return list;
}

/* Borrowed: the ring's members, from the List at 0 to the Array at 3. */
static TVMFFIAny next(TVMFFIAny member) {
  if (member.type_index == box_type) return item_of(member);
  if (member.type_index != kTVMFFIMap) return item_at(member, 0);
  TVMFFIAny box = MAKE("ffi.MapGetItem", member, STR("k"));
  TVMFFIObjectDecRef(box.v_obj);
  return box;
}

static void release_ring(TVMFFIAny member) {
  TVMFFIAny list = member;
  while (list.type_index != kTVMFFIList) list = next(list);
  TVMFFIObjectIncRef(list.v_obj);
  MAKE("ffi.ListClear", list);
  RELEASE(list, member);
}

static void every_walk_ends_from_any_member(void) {
  TVMFFIAny first = ring(INT(1)), other = ring(INT(2)), member = first, unlike = other, out;
  CHECK_REPR(first, "[{\"k\": test.Box(item=(..., 1))}]");
  for (int i = 0; i < 4; ++i, member = next(member), unlike = next(unlike)) {
    TVMFFIAny copy = MAKE("ffi.DeepCopy", member);
    CHECK(copy.v_obj != member.v_obj && next(next(next(next(copy)))).v_obj == copy.v_obj);
    CHECK(MAKE("ffi.RecursiveEq", member, copy).v_int64);
    CHECK(!MAKE("ffi.RecursiveEq", member, unlike).v_int64);
    CHECK(MAKE("ffi.RecursiveHash", member).v_int64 == MAKE("ffi.RecursiveHash", copy).v_int64);
    CHECK_FAILS(CALL(&out, "ffi.RecursiveLt", member, copy), "ValueError", "cyclic reference");
    release_ring(copy);
  }
  release_ring(first);
  release_ring(other);
}

static void a_failed_copy_of_a_cycle_is_freed(void) {
  /* Copies share their strings, so this one's count shows whether any copy is left. */
  int released = 0;
  TVMFFIAny text = make_string("more than seven bytes"), out;
  TVMFFIAny witness = TenonAnyObject(make_witness(&released));
  TVMFFIAny first = ring(text), member = first;
  MAKE("ffi.ListAppend", first, witness);
  for (int i = 0; i < 4; ++i, member = next(member)) {
    CHECK_FAILS(CALL(&out, "ffi.DeepCopy", member), "InternalError", "not copy-constructible");
    CHECK(strong_count(text.v_obj) == 2 && strong_count(witness.v_obj) == 2);
  }
  release_ring(first);

  TVMFFIAny self = new_box(box_type, INT(0)), pair = MAKE("ffi.Array", self, text);
  CHECK_OK(set_field(self, "item", pair));
  TVMFFIAny root = MAKE("ffi.Array", self, witness);
  CHECK_FAILS(CALL(&out, "ffi.DeepCopy", root), "InternalError", "ffi.OpaquePyObject");
  CHECK(strong_count(text.v_obj) == 2);
  CHECK_OK(set_field(self, "item", INT(0)));
  RELEASE(self, pair, root, text, witness);
  CHECK(released == 1);
}

static int holds_no_original(const TVMFFIAny *value) {
  CHECK(value->type_index != kTVMFFIArray || item_at(*value, 1).v_obj != original_box.v_obj);
  return 0;
}

/* Python's setters rebuild a container, so they must never be given an unfinished one. */
static void a_setter_is_given_only_finished_containers(void) {
  original_box = new_box(box_type, INT(0));
  TVMFFIAny array = MAKE("ffi.Array", original_box, original_box);
  CHECK_OK(set_field(original_box, "item", array));
  before_set = holds_no_original;
  TVMFFIAny copy = MAKE("ffi.DeepCopy", array);
  before_set = NULL;
  CHECK(item_of(item_at(copy, 1)).v_obj == copy.v_obj);
  CHECK_OK(set_field(original_box, "item", INT(0)));
  CHECK_OK(set_field(item_at(copy, 0), "item", INT(0)));
  RELEASE(original_box, array, copy);
}

static void copied_keys_are_found_in_their_order(void) {
  for (int64_t size = 1; size <= 40; ++size) {
    TVMFFIAny dict = make("ffi.Dict", NULL, 0), keys = empty_list();
    for (int64_t i = 0; i < size; ++i) {
      TVMFFIAny key = i % 3 ? INT(i) : MAKE("ffi.Array", INT(i));
      MAKE("ffi.DictSetItem", dict, key, INT(i));
      MAKE("ffi.ListAppend", keys, key);
      RELEASE(key);
    }
    TVMFFIAny map, both, copy, text;
    CHECK_OK(APPLY(&map, attribute(kTVMFFIMap, "__ffi_convert__"), dict));
    both = MAKE("ffi.Array", dict, map, keys);
    copy = MAKE("ffi.DeepCopy", both);
    for (int64_t i = 0; i < size; ++i) {
      TVMFFIAny key = item_at(item_at(copy, 2), i);
      CHECK(MAKE("ffi.DictGetItem", item_at(copy, 0), key).v_int64 == i);
      CHECK(MAKE("ffi.MapGetItem", item_at(copy, 1), key).v_int64 == i);
    }
    CHECK(MAKE("ffi.MapCount", item_at(copy, 1), item_at(keys, 0)).v_int64 == 0);
    text = MAKE("ffi.ReprPrint", both);
    CHECK_REPR(copy, TenonAnyGetText(&text).data);
    RELEASE(dict, keys, map, both, copy, text);
  }
}

int main(void) {
  box_type = define_box("test.Box");
  every_walk_ends_from_any_member();
  a_failed_copy_of_a_cycle_is_freed();
  a_setter_is_given_only_finished_containers();
  copied_keys_are_found_in_their_order();
  return 0;
}

/* Deep and heavily shared values, on a small stack: the answer, or a prompt refusal. */
#include "../reflect/classes.h"

#define MAX_DEPTH 131072

static int32_t box_type, hooked_type, twice_type;

/* Nests Arrays, Lists, Maps, Dicts and objects in turn. */
static TVMFFIAny nest(int64_t depth, int64_t innermost) {
  TVMFFIAny value = INT(innermost);
  for (int64_t i = 0; i < depth; ++i) {
    TVMFFIAny inner = value;
    value = i % 5 == 0   ? MAKE("ffi.Array", inner)
            : i % 5 == 1 ? MAKE("ffi.List", inner)
            : i % 5 == 2 ? MAKE("ffi.Map", INT(0), inner)
            : i % 5 == 3 ? MAKE("ffi.Dict", INT(0), inner)
                         : new_box(box_type, inner);
    RELEASE(inner);
  }
  return value;
}

static void walks_to_the_limit_and_no_further(void) {
  int64_t depth = scaled(MAX_DEPTH, 2000);
  TVMFFIAny value = nest(depth, 1), copy = MAKE("ffi.DeepCopy", value), out;
  CHECK(MAKE("ffi.RecursiveEq", value, copy).v_int64);
  CHECK(MAKE("ffi.RecursiveHash", value).v_int64 == MAKE("ffi.RecursiveHash", copy).v_int64);
  TVMFFIAny text = MAKE("ffi.ReprPrint", copy);
  CHECK((int64_t)TenonAnyGetText(&text).size > 2 * depth);
  if (depth == MAX_DEPTH) {
    TVMFFIAny left = MAKE("ffi.Array", value), right = MAKE("ffi.Array", copy);
    CHECK_FAILS(CALL(&out, "ffi.DeepCopy", left), "ValueError", "131072 levels deep");
    CHECK_FAILS(CALL(&out, "ffi.ReprPrint", left), "ValueError", "131072 levels deep");
    CHECK_FAILS(CALL(&out, "ffi.RecursiveHash", left), "ValueError", "131072 levels deep");
    CHECK_FAILS(CALL(&out, "ffi.RecursiveLe", left, right), "ValueError", "131072 levels deep");
    RELEASE(left, right);
  }
  RELEASE(value, copy, text);
}

static TVMFFIAny chain(int32_t type, int64_t length) {
  TVMFFIAny value = INT(1);
  for (int64_t i = 0; i < length; ++i) {
    TVMFFIAny inner = value;
    value = new_box(type, inner);
    RELEASE(inner);
  }
  return value;
}

static void frees_a_million_objects_in_a_chain(void) {
  TVMFFIAny list = empty_list(), head = chain(box_type, scaled(1000000, 2000)), tail = head;
  while (item_of(tail).type_index == box_type) tail = item_of(tail);
  CHECK_OK(set_field(tail, "item", list));
  RELEASE(head);
  CHECK(strong_count(list.v_obj) == 1);
  RELEASE(list);
}

PACKED(pass_item_on) { return APPLY(result, args[1], item_of(args[0])); }

PACKED(start_again) { return CALL(result, "ffi.RecursiveHash", args[0]); }

static void hooks_count_towards_the_limit(void) {
  TVMFFIAny value = chain(hooked_type, scaled(10000, 500)), out;
  CHECK(MAKE("ffi.RecursiveHash", value).v_int64 == MAKE("ffi.RecursiveHash", INT(1)).v_int64);
  CHECK_REPR(value, "1");
  RELEASE(value);
  if (scaled(0, 1)) return;

  int32_t endless = define_box("test.Endless");
  set_hook(endless, "__ffi_hash__", start_again);
  value = new_box(endless, INT(1));
  CHECK_FAILS(CALL(&out, "ffi.RecursiveHash", value), "ValueError", "levels deep");
  RELEASE(value);
}

/* 200 Arrays with 2^200 paths through them. */
static TVMFFIAny ladder(void) {
  TVMFFIAny value = INT(1);
  for (int i = 0; i < 200; ++i) {
    TVMFFIAny inner = value;
    value = MAKE("ffi.Array", inner, inner);
    RELEASE(inner);
  }
  return value;
}

static int repr_calls;

PACKED(print_item_twice) {
  TVMFFIAny first;
  ++repr_calls;
  CHECK_OK(APPLY(&first, args[1], item_of(args[0])));
  RELEASE(first);
  return APPLY(result, args[1], item_of(args[0]));
}

static void what_is_shared_is_walked_once(void) {
  TVMFFIAny value = ladder(), copy = MAKE("ffi.DeepCopy", value), out;
  CHECK(item_at(copy, 0).v_obj == item_at(copy, 1).v_obj);
  CHECK(item_at(copy, 0).v_obj != item_at(value, 0).v_obj);
  CHECK(MAKE("ffi.RecursiveEq", value, copy).v_int64);
  CHECK(MAKE("ffi.RecursiveGe", value, copy).v_int64);
  CHECK(MAKE("ffi.RecursiveHash", value).v_int64 == MAKE("ffi.RecursiveHash", copy).v_int64);
  if (scaled(1, 0)) CHECK_FAILS(CALL(&out, "ffi.ReprPrint", value), "ValueError", "256 MiB");
  RELEASE(value, copy);

  value = chain(twice_type, 200);
  CHECK_REPR(value, "1");
  CHECK(repr_calls == 200);
  RELEASE(value);
}

static void *run(void *unused) {
  walks_to_the_limit_and_no_further();
  frees_a_million_objects_in_a_chain();
  hooks_count_towards_the_limit();
  what_is_shared_is_walked_once();
  return unused;
}

int main(void) {
  box_type = define_box("test.Box");
  hooked_type = define_box("test.Hooked");
  set_hook(hooked_type, "__ffi_hash__", pass_item_on);
  set_hook(hooked_type, "__ffi_repr__", pass_item_on);
  twice_type = define_box("test.Twice");
  set_hook(twice_type, "__ffi_repr__", print_item_twice);
  on_small_stack(run);
  return 0;
}

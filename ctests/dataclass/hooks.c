/* Hooks and setters that change what is being walked, keep their callback, or misbehave. */
#include "../reflect/classes.h"

static int32_t meddler_type;
static TVMFFIAny victim, kept;

static void add(TVMFFIAny container, TVMFFIAny key, TVMFFIAny value) {
  if (container.type_index == kTVMFFIList) MAKE("ffi.ListAppend", container, value);
  if (container.type_index == kTVMFFIDict) MAKE("ffi.DictSetItem", container, key, value);
}

static void clear(TVMFFIAny container) {
  MAKE(container.type_index == kTVMFFIList ? "ffi.ListClear" : "ffi.DictClear", container);
}

/* Frees every item of the victim, and then makes it move to a larger buffer. */
static void meddle(void) {
  if (victim.type_index == kTVMFFINone) return;
  clear(victim);
  for (int i = 100; i < 140; ++i) add(victim, INT(i), INT(i));
}

PACKED(meddling_unary) { return meddle(), APPLY(result, args[1], item_of(args[0])); }

PACKED(meddling_binary) {
  return meddle(), APPLY(result, args[2], item_of(args[0]), item_of(args[1]));
}

/* A List or a Dict that alone holds three meddlers. */
static TVMFFIAny meddlers(int is_list) {
  TVMFFIAny container = make(is_list ? "ffi.List" : "ffi.Dict", NULL, 0);
  for (int i = 0; i < 3; ++i) {
    TVMFFIAny item = MAKE("ffi.Array", INT(i)), box = new_box(meddler_type, item);
    add(container, INT(i), box);
    RELEASE(item, box);
  }
  return container;
}

static void a_walk_sees_a_container_as_it_found_it(int is_list) {
  TVMFFIAny twin = meddlers(is_list);
  int64_t hash = MAKE("ffi.RecursiveHash", twin).v_int64;
  victim = meddlers(is_list);
  CHECK_REPR(victim, is_list ? "[(0,), (1,), (2,)]" : "{0: (0,), 1: (1,), 2: (2,)}");
  TenonAnyRelease(&victim);
  victim = meddlers(is_list);
  CHECK(MAKE("ffi.RecursiveHash", victim).v_int64 == hash);
  TenonAnyRelease(&victim);
  victim = meddlers(is_list);
  CHECK(MAKE("ffi.RecursiveEq", victim, twin).v_int64);
  TenonAnyRelease(&victim);
  victim = meddlers(is_list);
  CHECK(MAKE("ffi.RecursiveLe", twin, victim).v_int64);
  TenonAnyRelease(&victim);
  RELEASE(twin);
}

static int meddle_with_the_original(const TVMFFIAny *value) { return (void)value, meddle(), 0; }

static int meddle_with_the_copy(const TVMFFIAny *value) {
  victim = *value;
  meddle();
  victim = TenonAnyNone();
  return 0;
}

static void a_setter_may_change_the_original_or_the_copy(int is_list) {
  TVMFFIAny twin = meddlers(is_list), original = meddlers(is_list);
  victim = original;
  before_set = meddle_with_the_original;
  TVMFFIAny copy = MAKE("ffi.DeepCopy", original);
  before_set = NULL;
  victim = TenonAnyNone();
  CHECK(MAKE("ffi.RecursiveEq", copy, twin).v_int64);
  RELEASE(twin, original, copy);

  /* Through a cycle, the setter is given the copy of the container that holds its object. */
  original = make(is_list ? "ffi.List" : "ffi.Dict", NULL, 0);
  TVMFFIAny box = new_box(meddler_type, original);
  add(original, box, box);
  before_set = meddle_with_the_copy;
  copy = MAKE("ffi.DeepCopy", original);
  before_set = NULL;
  CHECK(MAKE(is_list ? "ffi.ListSize" : "ffi.DictSize", copy).v_int64 == 40);
  CHECK(item_of(box).v_obj == original.v_obj);
  clear(original);
  clear(copy);
  RELEASE(original, copy, box);
}

PACKED(keep_the_callback) {
  TVMFFIAny out;
  CHECK_FAILS(APPLY(&out, args[1], INT(1), INT(2)), "TypeError", "Expected 1 but got 2");
  if (kept.type_index != kTVMFFINone) return APPLY(result, kept, INT(1));
  CHECK_OK(TVMFFIAnyViewToOwnedAny(&args[1], &kept));
  return APPLY(result, args[1], item_of(args[0]));
}

static void a_callback_works_only_for_its_own_hook(void) {
  int32_t type = define_box("test.Keeper");
  set_hook(type, "__ffi_repr__", keep_the_callback);
  TVMFFIAny inner = new_box(type, INT(5)), outer = new_box(type, inner), out;
  CHECK_REPR(inner, "5");
  CHECK_FAILS(APPLY(&out, kept, INT(1)), "RuntimeError", "after the hook returned");
  TenonAnyRelease(&kept);
  CHECK_FAILS(CALL(&out, "ffi.ReprPrint", outer), "RuntimeError", "while it was running");
  RELEASE(inner, outer, kept);
}

PACKED(fail) { return TenonErrorRaise("KeyError", "from the hook"); }

PACKED(try_twice) {
  for (int i = 0; i < 2; ++i) {
    CHECK_FAILS(APPLY(result, args[1], item_of(args[0])), "KeyError", "from the hook");
  }
  return APPLY(result, args[1], STR("recovered"));
}

static void a_hook_may_go_on_after_an_error(void) {
  int32_t failing = define_box("test.Failing"), careful = define_box("test.Careful");
  set_hook(failing, "__ffi_repr__", fail);
  set_hook(careful, "__ffi_repr__", try_twice);
  TVMFFIAny bad = new_box(failing, INT(0)), array = MAKE("ffi.Array", INT(1), bad);
  TVMFFIAny box = new_box(careful, array), root = MAKE("ffi.List", INT(0), box);
  CHECK_REPR(root, "[0, \"recovered\"]");
  RELEASE(bad, array, box, root);
}

/* Equal if the items' first or second members are. */
PACKED(either_is_equal) {
  for (int i = 0; i < 2 && !result->v_int64; ++i) {
    CHECK_OK(APPLY(result, args[2], item_at(item_of(args[0]), i), item_at(item_of(args[1]), i)));
  }
  return 0;
}

static void a_wrong_guess_about_a_cycle_is_not_kept(void) {
  int32_t type = define_box("test.Either");
  set_hook(type, "__ffi_eq__", either_is_equal);
  TVMFFIAny lists[2], boxes[2], out;
  for (int i = 0; i < 2; ++i) {
    lists[i] = empty_list();
    TVMFFIAny back = MAKE("ffi.Array", lists[i]), item = MAKE("ffi.Array", lists[i], back);
    MAKE("ffi.ListAppend", lists[i], back);
    MAKE("ffi.ListAppend", lists[i], INT(i));
    boxes[i] = new_box(type, item);
    RELEASE(back, item);
  }
  CHECK(!MAKE("ffi.RecursiveEq", boxes[0], boxes[1]).v_int64);
  CHECK_FAILS(CALL(&out, "ffi.RecursiveHash", boxes[0]), "ValueError", "but not __ffi_hash__");
  for (int i = 0; i < 2; ++i) MAKE("ffi.ListClear", lists[i]), RELEASE(lists[i], boxes[i]);
}

PACKED(answer_with_a_list) { return *result = empty_list(), 0; }

static void hooks_and_answers_of_the_wrong_type_are_refused(void) {
  int32_t type = define_box("test.Wrong"), number = define_box("test.Number");
  const char *hooks[] = {"__ffi_repr__", "__ffi_hash__", "__ffi_eq__", "__ffi_compare__"};
  const char *walks[] = {"ffi.ReprPrint", "ffi.RecursiveHash", "ffi.RecursiveEq",
                         "ffi.RecursiveLt"};
  TVMFFIAny wrong[] = {new_box(type, INT(1)), new_box(type, INT(1))}, out, one = INT(1);
  TVMFFIAny numbers[] = {new_box(number, INT(1)), new_box(number, INT(1))};
  for (int i = 0; i < COUNT(hooks); ++i) {
    set_hook(type, hooks[i], answer_with_a_list);
    CHECK_OK(TVMFFITypeRegisterAttr(number, BYTES(hooks[i]), &one));
    CHECK_FAILS(call_global(walks[i], wrong, 1 + i / 2, &out), "TypeError", "`ffi.List`");
    CHECK_FAILS(call_global(walks[i], numbers, 1 + i / 2, &out), "TypeError", "ffi.Function");
  }
  RELEASE(wrong[0], wrong[1], numbers[0], numbers[1]);

  TVMFFIObject unregistered = {.combined_ref_count = 0x100000001, .type_index = 999999};
  TVMFFIAny stranger = TenonAnyObject(&unregistered), null = {.type_index = kTVMFFIArray};
  for (int i = 0; i < 2; ++i) {
    CHECK_FAILS(CALL(&out, walks[i], stranger), "ValueError", "no type has the index 999999");
    CHECK_FAILS(CALL(&out, walks[i], null), "ValueError", "NULL");
  }
  CHECK_FAILS(CALL(&out, "ffi.DeepCopy", stranger), NULL, "unknown type 999999");
}

int main(void) {
  meddler_type = define_box("test.Meddler");
  set_hook(meddler_type, "__ffi_repr__", meddling_unary);
  set_hook(meddler_type, "__ffi_hash__", meddling_unary);
  set_hook(meddler_type, "__ffi_eq__", meddling_binary);
  set_hook(meddler_type, "__ffi_compare__", meddling_binary);
  for (int is_list = 0; is_list < 2; ++is_list) {
    a_walk_sees_a_container_as_it_found_it(is_list);
    a_setter_may_change_the_original_or_the_copy(is_list);
  }
  a_callback_works_only_for_its_own_hook();
  a_hook_may_go_on_after_an_error();
  a_wrong_guess_about_a_cycle_is_not_kept();
  hooks_and_answers_of_the_wrong_type_are_refused();
  return 0;
}

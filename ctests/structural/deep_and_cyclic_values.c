/* Every walk gives its result or a clear error, however deep the value and however small the
 * stack. */
#include "graph.h"

static int32_t tree, dag, hooked;

static TVMFFIAny nest(int64_t depth, TVMFFIAny value) {
  for (int64_t level = 0; level < depth; ++level) {
    value = level % 4 == 0   ? ARRAY(value)
            : level % 4 == 1 ? MAP(INT(0), value)
            : level % 4 == 2 ? LIST(value)
                             : DICT(INT(0), value);
  }
  return value;
}

static TVMFFIAny chain(int32_t type, int64_t depth) {
  TVMFFIAny value = INT(0);
  while (depth--) value = node(type, value, NONE);
  return value;
}

/* The nodes' own deleter would recurse. */
static void drop_chain(TVMFFIAny value) {
  while (value.type_index >= kTVMFFIObject) {
    TVMFFIAny next = share(node_of(value)->a);
    drop(value);
    value = next;
  }
}

static void check_refused(TVMFFIAny value, const char *phrase) {
  for (int operation = 0; operation < OPERATIONS; ++operation) {
    CHECK_FAILS(run(operation, value), "ValueError", phrase);
  }
}

static void deep_values_work(void) {
  int64_t depth = scaled(10000, 1000);
  TVMFFIAny a = nest(depth, INT(1)), b = nest(depth, INT(2));
  for (int operation = 0; operation < OPERATIONS; ++operation) CHECK_OK(run(operation, a));
  CHECK(!is_equal(a, b) && hash_of(a) != hash_of(b));
  drop(MAKE("ffi.GetFirstStructuralMismatch", share(a), share(b), NO, NO));
  a = MAKE("ffi.StructuralMap", a, ON(kTVMFFIInt, increment), EMPTY, INT(1));
  CHECK(is_equal(a, b) && hash_of(a) == hash_of(b));
  drop(a), drop(b);

  for (int32_t *type = (int32_t[]){tree, dag, hooked, 0}; *type; ++type) {
    a = chain(*type, depth);
    for (int operation = 0; operation < OPERATIONS; ++operation) CHECK_OK(run(operation, a));
    drop_chain(a);
  }
}

static void cycles_are_refused(void) {
  /* Walking this to the depth limit would take hours. */
  TVMFFIAny list = LIST(INT(0));
  for (int i = 0; i < scaled(10000, 10); ++i) MAKE("ffi.ListAppend", share(list), INT(i));
  MAKE("ffi.ListAppend", share(list), nest(5, share(list)));
  check_refused(list, "cyclic reference");
  MAKE("ffi.ListClear", list);

  TVMFFIAny dict = DICT(INT(0), INT(0));
  MAKE("ffi.DictSetItem", share(dict), INT(1), share(dict));
  check_refused(dict, "cyclic reference");
  MAKE("ffi.DictClear", dict);

  for (int32_t *type = (int32_t[]){tree, dag, hooked, 0}; *type; ++type) {
    TVMFFIAny ring = node(*type, NONE, NONE), none = NONE;
    set_field(&node_of(ring)->a, &ring);
    check_refused(ring, "cyclic reference");
    set_field(&node_of(ring)->a, &none);
    drop(ring);
  }
}

PACKED(visit_again) { return CALL(result, "ffi.StructuralVisitorVisit", args[1], args[0]); }

static void too_deep_is_refused(void) {
  TVMFFIAny value = nest(1000000, INT(1)), result;
  for (int *operation = (int[]){EQUAL, HASH, WALK, MUTATE, -1}; *operation >= 0; ++operation) {
    CHECK_FAILS(run(*operation, value), "ValueError", "131072 levels deep");
  }
  drop(value);

  TVMFFIAny for_ever = ON(kTVMFFIInt, visit_again);
  CHECK_FAILS(CALL(&result, "ffi.StructuralVisit", INT(1), for_ever), "ValueError", "levels deep");
  drop(for_ever);
}

static void *run_all(void *unused) {
  if (scaled(1, 0)) too_deep_is_refused();
  cycles_are_refused();
  deep_values_work(); /* Last, to show that a refusal leaves no depth used up. */
  return unused;
}

int main(void) {
  tree = define("test.Tree", kTVMFFISEqHashKindTreeNode);
  dag = define("test.Dag", kTVMFFISEqHashKindDAGNode);
  hooked = define("test.Hooked", kTVMFFISEqHashKindTreeNode);
  set_attribute(hooked, "__s_equal__", FUNCTION(equal_by_a));
  set_attribute(hooked, "__s_hash__", FUNCTION(hash_by_a));

  pthread_attr_t small;
  pthread_t thread;
  CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 256 << 10));
  CHECK(!pthread_create(&thread, &small, run_all, NULL) && !pthread_join(thread, NULL));
  cycles_are_refused();
  return 0;
}

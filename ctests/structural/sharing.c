/* Sharing changes no answer that it should not, and cannot make a walk exponential. */
#include "graph.h"

static int32_t tree, dag, var, let;

/* Has 2 to the power of `depth` leaves. */
static TVMFFIAny doubled(int32_t type, int depth, TVMFFIAny value) {
  while (depth--) value = type ? node(type, share(value), value) : ARRAY(share(value), value);
  return value;
}

static TVMFFIAny unshared(int depth) {
  return depth ? ARRAY(unshared(depth - 1), unshared(depth - 1)) : INT(1);
}

/* Shared only at every second level, from `phase`. */
static TVMFFIAny staggered(int depth, int phase) {
  TVMFFIAny a = INT(1), b = INT(1);
  for (int level = 0; level < depth; ++level) {
    TVMFFIAny next = ARRAY(share(a), share(b));
    TVMFFIAny twin = level % 2 == phase ? share(next) : ARRAY(share(a), share(b));
    drop(a), drop(b);
    a = next, b = twin;
  }
  drop(b);
  return a;
}

static void check_alike(TVMFFIAny a, TVMFFIAny b, int are_alike) {
  CHECK(is_equal(a, b) == are_alike && is_equal(b, a) == are_alike);
  CHECK((hash_of(a) == hash_of(b)) == are_alike);
  drop(a), drop(b);
}

static TVMFFIAny padded(TVMFFIAny value) { return ARRAY(value, unshared(7)); }

/* A key that is an object counts in a map's hash only once it has been met outside the map. So
 * the second walk of a shared container may differ from the first. */
static void keys_met_later(void) {
  TVMFFIAny key = node(tree, INT(1), NONE);
  TVMFFIAny holder = padded(MAP(share(key), INT(5)));
  check_alike(ARRAY(share(holder), share(key), holder),
              ARRAY(padded(MAP(share(key), INT(5))), share(key), padded(MAP(share(key), INT(5)))),
              1);
  drop(key);

  /* Likewise a variable is its own key on both sides, until it is paired with another. */
  TVMFFIAny x = node(var, NONE, NONE), y = node(var, NONE, NONE);
  holder = padded(MAP(share(x), INT(5)));
  TVMFFIAny a = ARRAY(share(holder), node(let, x, NONE), share(holder));
  TVMFFIAny b = ARRAY(share(holder), node(let, y, NONE), holder);
  CHECK(!is_equal(a, b));
  drop(a), drop(b);
}

static int reads;

static int counting_getter(void *field, TVMFFIAny *result) {
  ++reads;
  return get_field(field, result);
}

/* A key that is never met elsewhere is no reason to walk a costly shared part again. */
static void keys_never_met(void) {
  int32_t counted = define_with("test.Counted", kTVMFFISEqHashKindTreeNode, 0, counting_getter);
  TVMFFIAny costly = padded(node(counted, NONE, NONE));
  TVMFFIAny root = LIST(MAP(node(var, NONE, NONE), INT(1)));
  for (int i = 0; i < 100; ++i)
    MAKE("ffi.ListAppend", share(root), node(dag, share(costly), INT(i)));
  CHECK(is_equal(root, root) && reads == 2);
  drop(costly), drop(root);
}

static TVMFFIAny context_of(TVMFFIAny node) {
  return MAKE("ffi.MakeObjectFromPackedArgs", TenonAnyString("ffi.VisitErrorContext"),
              TenonAnyString("reverse_visit_pattern"), ARRAY(node),
              TenonAnyString("prev_error_context"), NONE);
}

/* Every path to a shared node is given, unless there are too many to hold. */
static void paths_to_a_shared_node(void) {
  TVMFFIAny wanted = node(tree, NONE, NONE), context = context_of(share(wanted));
  TVMFFIAny paths = MAKE("ffi.VisitErrorContext.FindAccessPaths", doubled(0, 2, share(wanted)),
                         share(context), NO);
  check_repr(paths, "(<root>[0][0], <root>[0][1], <root>[1][0], <root>[1][1])");
  drop(paths);
  TVMFFIAny root = doubled(0, 200, wanted);
  if (scaled(1, 0))
    CHECK_FAILS(CALL(&paths, "ffi.VisitErrorContext.FindAccessPaths", root, context, NO),
                "ValueError", "too many access paths");
  drop(root), drop(context);
}

int main(void) {
  tree = define("test.Tree", kTVMFFISEqHashKindTreeNode);
  dag = define("test.Dag", kTVMFFISEqHashKindDAGNode);
  var = define("test.Var", kTVMFFISEqHashKindFreeVar);
  let = define_with("test.Let", kTVMFFISEqHashKindTreeNode,
                    kTVMFFIFieldFlagBitMaskSEqHashDefPattern, get_field);

  check_alike(doubled(0, 9, INT(1)), unshared(9), 1);
  check_alike(staggered(200, 0), staggered(200, 1), 1);
  for (int32_t *type = (int32_t[]){0, tree, dag, -1}; *type >= 0; ++type) {
    check_alike(doubled(*type, 200, INT(1)), doubled(*type, 200, INT(1)), 1);
    check_alike(doubled(*type, 200, INT(1)), doubled(*type, 200, INT(2)), 0);
  }
  TVMFFIAny key = node(var, NONE, NONE);
  check_alike(doubled(0, 200, MAP(share(key), INT(1))), doubled(0, 200, MAP(key, INT(1))), 1);

  TVMFFIAny one = node(dag, INT(1), NONE);
  check_alike(ARRAY(share(one), one), ARRAY(node(dag, INT(1), NONE), node(dag, INT(1), NONE)), 0);
  one = ARRAY(node(dag, INT(1), NONE));
  check_alike(ARRAY(share(one), one),
              ARRAY(ARRAY(node(dag, INT(1), NONE)), ARRAY(node(dag, INT(1), NONE))), 0);
  keys_met_later();
  keys_never_met();
  paths_to_a_shared_node();

  /* The search for an error's place neither follows a circle nor walks a shared part twice. */
  TVMFFIAny wanted = node(tree, NONE, NONE), root = LIST(doubled(0, 200, INT(1)), share(wanted));
  MAKE("ffi.ListAppend", share(root), share(root));
  TVMFFIAny paths =
      MAKE("ffi.VisitErrorContext.FindAccessPaths", share(root), context_of(wanted), NO);
  check_repr(paths, "(<root>[1],)");
  drop(paths);
  MAKE("ffi.ListClear", root);
  return 0;
}

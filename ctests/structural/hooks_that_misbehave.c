/* Hooks, getters and callbacks that fail, lie, or keep what they were lent. */
#include "graph.h"

static TVMFFIAny kept;

PACKED(fail) { return TenonErrorRaise("KeyError", "the hook failed"); }

PACKED(give_text) {
  *result = TenonAnyString("no answer of the right type");
  return 0;
}

static int fail_to_get(void *field, TVMFFIAny *result) { return fail(field, NULL, 0, result); }

static int use_callback(TVMFFIAny callback) {
  TVMFFIAny result;
  return call(callback, (TVMFFIAny[]){INT(1), INT(1), INT(0)}, 3, &result);
}

static void *use_elsewhere(void *unused) {
  CHECK_FAILS(use_callback(kept), "RuntimeError", "another thread");
  return unused;
}

PACKED(abuse_callback) {
  kept = share(args[2]);
  run_threads(1, use_elsewhere);
  CHECK_FAILS(call(kept, NULL, 0, result), "TypeError", "takes a value, a hash and a region");
  TVMFFIAny bad[] = {FUNCTION(fail), INT(1), INT(0)};
  CHECK_FAILS(call(kept, bad, 3, result), "TypeError", "ffi.Function");
  drop(bad[0]);
  CHECK_OK(use_callback(kept));
  *result = INT(7);
  return 0;
}

/* Equal if either field is. */
PACKED(equal_by_either) {
  if (equal_by_a(self, args, num_args, result) || result->v_int64) return 0;
  TVMFFIAny fields[] = {node_of(args[0])->b, node_of(args[1])->b, INT(0), TenonAnyString("b")};
  return call(args[2], fields, 4, result);
}

PACKED(copy_as_itself) {
  *result = share(args[0]);
  return 0;
}

static int32_t with_hooks(const char *key, TVMFFIAny hook) {
  int32_t type = define(key, kTVMFFISEqHashKindTreeNode);
  const char *names[] = {"__s_equal__", "__s_hash__", "__s_visit__", "__s_mutate__"};
  for (int i = 0; i < COUNT(names); ++i) set_attribute(type, names[i], share(hook));
  drop(hook);
  return type;
}

/* The first `operations` fail at a node of this type, and leave no reference behind. */
static void check_failures(int32_t type, int operations, const char *kind, const char *phrase) {
  TVMFFIAny inner = node(type, INT(1), NONE), root = LIST(MAP(INT(0), ARRAY(share(inner))));
  for (int operation = 0; operation < operations; ++operation) {
    CHECK_FAILS(run(operation, root), kind, phrase);
    CHECK(strong_count(inner.v_obj) == 2 && strong_count(root.v_obj) == 1);
  }
  drop(root), drop(inner);
}

static void failure_names_its_nodes(void) {
  TVMFFIAny root = ARRAY(INT(0), MAP(TenonAnyString("k"), LIST(TenonAnyFloat(1))));
  TVMFFIAny callbacks = ON(kTVMFFIFloat, fail), none = EMPTY, result;
  for (int is_map = 0; is_map < 2; ++is_map) {
    const char *name = is_map ? "ffi.StructuralMap" : "ffi.StructuralWalk";
    CHECK(CALL(&result, name, root, callbacks, none, INT(0)) == -1);
    TVMFFIObjectHandle error = TenonErrorTake();
    TVMFFIAny context = TenonAnyObject(TVMFFIErrorGetCellPtr(error)->extra_context);
    result = MAKE("ffi.VisitErrorContext.FindAccessPaths", share(root), share(context), NO);
    check_repr(result, "(<root>[1][\"k\"],)");
    drop(result), TVMFFIObjectDecRef(error);
  }
  drop(root), drop(callbacks), drop(none);
}

int main(void) {
  check_failures(with_hooks("test.Fails", FUNCTION(fail)), OPERATIONS, "KeyError", "hook failed");
  check_failures(with_hooks("test.NoHook", INT(5)), OPERATIONS, "TypeError", "ffi.Function");
  check_failures(with_hooks("test.Null", TenonAnyPointer(NULL)), OPERATIONS, "TypeError", "");
  check_failures(with_hooks("test.Lies", FUNCTION(give_text)), MAP_OVER, "TypeError", "ffi.String");
  check_failures(define_with("test.Getter", kTVMFFISEqHashKindTreeNode, 0, fail_to_get),
                 OPERATIONS, "KeyError", "hook failed");
  check_failures(define("test.NoKind", 0), WALK, "TypeError", "test.NoKind");
  check_failures(define("test.OddKind", 99), WALK, "TypeError", "test.OddKind");
  failure_names_its_nodes();

  int32_t abuses = define("test.Abuses", kTVMFFISEqHashKindTreeNode);
  set_attribute(abuses, "__s_hash__", FUNCTION(abuse_callback));
  TVMFFIAny a = node(abuses, NONE, NONE);
  CHECK(hash_of(a) == 7);
  CHECK_FAILS(use_callback(kept), "RuntimeError", "after the hook returned");
  drop(a), drop(kept);

  /* A difference that a hook overlooks leaves no trace in the path of a later one. */
  int32_t either = define("test.Either", kTVMFFISEqHashKindTreeNode);
  set_attribute(either, "__s_equal__", FUNCTION(equal_by_either));
  a = ARRAY(node(either, ARRAY(INT(1)), INT(0)), INT(3));
  TVMFFIAny b = ARRAY(node(either, ARRAY(INT(2)), INT(0)), INT(4));
  check_mismatch(a, b, "(<root>[1], <root>[1])");
  drop(b);
  b = ARRAY(node(either, ARRAY(INT(2)), INT(9)), INT(4));
  check_mismatch(a, b, "(<root>[0].a[0], <root>[0].a[0])");
  drop(a), drop(b);

  /* A copy that is no copy would let a mutation change its source. */
  int32_t same = TVMFFITypeGetOrAllocIndex(BYTES("test.Same"), -1, 2, 0, 1, either);
  set_attribute(same, "__ffi_shallow_copy__", FUNCTION(copy_as_itself));
  a = node(same, INT(1), NONE), b = ON(kTVMFFIInt, increment);
  TVMFFIAny result;
  CHECK_FAILS(CALL(&result, "ffi.StructuralMap", a, b, b, INT(1)), "TypeError", "distinct object");
  CHECK(node_of(a)->a.v_int64 == 1);
  drop(a), drop(b);
  return 0;
}

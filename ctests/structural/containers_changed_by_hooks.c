/* A walk sees a List or a Dict as it was when the walk reached it, whatever hooks do to it. */
#include "graph.h"

enum { ITEMS = 20 };

static int32_t meddler;
/* Borrowed. */
static TVMFFIAny target;
static int calls;

static void empty_target(void) {
  ++calls;
  MAKE(target.type_index == kTVMFFIList ? "ffi.ListClear" : "ffi.DictClear", share(target));
}

PACKED(meddle_equal) { return empty_target(), equal_by_a(self, args, num_args, result); }
PACKED(meddle_hash) { return empty_target(), hash_by_a(self, args, num_args, result); }
PACKED(meddle_visit) { return empty_target(), 0; }

PACKED(meddle_mutate) {
  empty_target();
  *result = share(node_of(args[1])->a);
  return 0;
}

/* Holds the only reference to each item. */
static TVMFFIAny filled(int32_t type_index) {
  TVMFFIAny container = consume(type_index == kTVMFFIList ? "ffi.List" : "ffi.Dict", NULL, 0);
  for (int i = 0; i < ITEMS; ++i) {
    TVMFFIAny item = node(meddler, make_string("text that is on the heap"), NONE);
    if (type_index == kTVMFFIList) MAKE("ffi.ListAppend", share(container), item);
    if (type_index == kTVMFFIDict) MAKE("ffi.DictSetItem", share(container), INT(i), item);
  }
  return container;
}

static TVMFFIAny moved(TVMFFIObjectHandle *handle) {
  TVMFFIAny reference = TenonAnyPointer(handle);
  reference.type_index = kTVMFFIObjectRValueRef;
  return reference;
}

/* Only what the caller gave up, and nobody else holds, is changed in place. */
static void in_place_needs_sole_ownership(const char *maker) {
  TVMFFIAny own = ARRAY(INT(1)), shared = ARRAY(INT(1));
  TVMFFIAny root = MAKE(maker, TenonAnyFloat(0), own, TenonAnyFloat(1), share(shared));
  TVMFFIAny wanted = MAKE(maker, TenonAnyFloat(0), ARRAY(INT(2)), TenonAnyFloat(1), ARRAY(INT(2)));
  TVMFFIAny copy = MAKE("ffi.StructuralMap", share(root), ON(kTVMFFIInt, increment), EMPTY, INT(1));
  CHECK(copy.v_obj != root.v_obj && is_equal(copy, wanted));
  check_repr(own, "(1,)");

  TVMFFIObjectHandle handle = root.v_obj;
  TVMFFIAny same =
      MAKE("ffi.StructuralMap", moved(&handle), ON(kTVMFFIInt, increment), EMPTY, INT(1));
  CHECK(same.v_obj == root.v_obj && is_equal(same, wanted));
  check_repr(own, "(2,)");
  check_repr(shared, "(1,)");
  drop(same), drop(copy), drop(wanted), drop(shared);
}

int main(void) {
  meddler = define("test.Meddler", kTVMFFISEqHashKindTreeNode);
  set_attribute(meddler, "__s_equal__", FUNCTION(meddle_equal));
  set_attribute(meddler, "__s_hash__", FUNCTION(meddle_hash));
  set_attribute(meddler, "__s_visit__", FUNCTION(meddle_visit));
  set_attribute(meddler, "__s_mutate__", FUNCTION(meddle_mutate));

  for (int32_t type_index = kTVMFFIList; type_index <= kTVMFFIDict; ++type_index) {
    for (int operation = 0; operation < OPERATIONS; ++operation) {
      target = filled(type_index), calls = 0;
      CHECK_OK(run(operation, target));
      CHECK(calls == ITEMS);
      drop(target);
    }
    /* In place there is nowhere to put the results. */
    target = filled(type_index);
    TVMFFIObjectHandle handle = target.v_obj;
    TVMFFIAny none = EMPTY, result;
    CHECK_FAILS(CALL(&result, "ffi.StructuralMutate", moved(&handle), none), "RuntimeError",
                "changed while it was being mutated in place");
    drop(none);
  }

  const char *makers[] = {"ffi.Array", "ffi.List", "ffi.Map", "ffi.Dict"};
  for (int i = 0; i < COUNT(makers); ++i) in_place_needs_sole_ownership(makers[i]);
  return 0;
}

/* The globals, the walkers' tables and the built-in hooks refuse what they cannot use. */
#include "graph.h"

typedef TVMFFIAny (*Entry)(void *walker, TVMFFIAny value);

static TVMFFIAny visitor, mutator, result;

PACKED(keep_visitor) { return visitor = share(args[1]), 0; }
PACKED(keep_mutator) { return mutator = share(args[1]), 0; }

static TVMFFIAny attribute(const char *name, int32_t type_index) {
  return TVMFFIGetTypeAttrColumn(BYTES(name))->data[type_index];
}

static Entry first_entry(TVMFFIAny walker) { return **(Entry **)(walker.v_obj + 1); }

/* Turns the Error that an entry returns into a status. */
static int raised(TVMFFIAny answer) {
  if (answer.type_index != kTVMFFIError) return 0;
  TVMFFIErrorSetRaised(answer.v_obj);
  drop(answer);
  return -1;
}

static void values(void) {
  TVMFFIAny null_array = NONE, null_text = NONE, long_small = make_string("a");
  null_array.type_index = kTVMFFIArray, null_text.type_index = kTVMFFIRawStr;
  long_small.small_str_len = 99;
  TVMFFIAny malformed[] = {null_array, null_text, long_small};
  for (int operation = 0; operation < OPERATIONS; ++operation) {
    for (int i = 0; i < COUNT(malformed); ++i) {
      CHECK_FAILS(run(operation, malformed[i]), "ValueError", "NULL pointer or an impossible");
    }
  }
  CHECK_FAILS(CALL(&result, "ffi.StructuralEqual", NONE, NONE), "TypeError", "Expected 4");
  CHECK_FAILS(CALL(&result, "ffi.StructuralHash", NONE, NONE, NO), "TypeError", "argument #1");
  CHECK_FAILS(CALL(&result, "ffi.StructuralKeyEqual", INT(1), NONE), "TypeError", "StructuralKey");
  CHECK_FAILS(CALL(&result, "ffi.VisitErrorContext.FindAccessPaths", visitor, mutator, NO),
              "TypeError", "argument #1");

  /* What is merely unusual is accepted: raw text, and bits that the caller left unset. */
  TVMFFIAny stray = INT(5), text = make_string("longer than a small string");
  stray.small_str_len = 3;
  CHECK_OK(CALL(&result, "ffi.StructuralEqual", stray, INT(5), NO, NO));
  CHECK(result.v_int64 == 1);
  TVMFFIAny raw = TenonAnyString(TenonAnyGetText(&text).data);
  CHECK_OK(CALL(&result, "ffi.StructuralHash", raw, NO, NO));
  CHECK((uint64_t)result.v_int64 == hash_of(text));
  drop(text);
}

static TVMFFIAny tensor(int32_t *data, int64_t skipped, int64_t stride, int32_t device_type) {
  DLTensor view = TenonDLTensor(data, TenonDataType(kDLInt, 32), 1, (int64_t[]){2});
  view.strides = &stride, view.byte_offset = 4 * skipped, view.device.device_type = device_type;
  TVMFFIObjectHandle made;
  CHECK_OK(TenonTensorWrap(&view, 0, NULL, NULL, &made));
  return TenonAnyObject(made);
}

static void tensors(void) {
  int32_t data[] = {1, 2, 1, 2};
  TVMFFIAny all[] = {tensor(data, 0, 1, kDLCPU), tensor(data, 1, 1, kDLCPU),
                     tensor(data, 2, 1, kDLCPU), tensor(data, 0, 2, kDLCPU),
                     tensor(data, 0, 1, kDLCUDA)};
  CHECK(!is_equal(all[0], all[1]) && hash_of(all[0]) != hash_of(all[1]));
  CHECK(is_equal(all[0], all[2]) && hash_of(all[0]) == hash_of(all[2]));
  for (int i = 3; i < 5; ++i) {
    const char *needed = i == 3 ? "contiguous" : "CPU";
    CHECK_FAILS(run(HASH, all[i]), "InternalError", needed);
    CHECK_FAILS(CALL(&result, "ffi.StructuralEqual", all[0], all[i], NO, NO), NULL, needed);
    CHECK(MAKE("ffi.StructuralEqual", share(all[0]), share(all[i]), NO, YES).v_int64);
  }
  for (int i = 0; i < COUNT(all); ++i) drop(all[i]);
}

static void callback_lists(void) {
  TVMFFIAny none = EMPTY;
  TVMFFIAny lists[] = {NONE,
                       ARRAY(INT(1)),
                       ARRAY(ARRAY(INT(1))),
                       ARRAY(ARRAY(INT(1), NONE)),
                       ARRAY(ARRAY(INT(1ll << 40), FUNCTION(advance))),
                       ARRAY(ARRAY(INT(1), FUNCTION(advance), NO, NO))};
  for (int i = 0; i < COUNT(lists); ++i) {
    CHECK_FAILS(CALL(&result, "ffi.StructuralWalk", NO, none, lists[i], INT(0)), "TypeError", "#2");
    CHECK_FAILS(CALL(&result, "ffi.StructuralMap", NO, lists[i], none, INT(0)), "TypeError", "#1");
    CHECK_FAILS(CALL(&result, "ffi.StructuralVisit", NO, lists[i]), "TypeError", "#1");
    CHECK_FAILS(CALL(&result, "ffi.StructuralMutate", NO, lists[i]), "TypeError", "#1");
    drop(lists[i]);
  }
  CHECK_FAILS(CALL(&result, "ffi.StructuralWalk", NO, none, none, INT(2)), "ValueError", "order");
  CHECK_FAILS(CALL(&result, "ffi.StructuralMap", NO, none, none, INT(-1)), "ValueError", "order");
  /* A callback for a type that does not exist never runs. */
  CHECK(MAKE("ffi.StructuralMap", INT(1), ON(999999, increment), none, INT(0)).v_int64 == 1);
}

static void walkers(void) {
  TVMFFIAny function = FUNCTION(advance), array = ARRAY(INT(1));
  CHECK_FAILS(CALL(&result, "ffi.StructuralVisitorVisit", mutator, NO), "TypeError", "#0");
  CHECK_FAILS(CALL(&result, "ffi.StructuralMutatorMutate", NONE, NO), "TypeError", "#0");
  CHECK_FAILS(CALL(&result, "ffi.StructuralVisitorWithDefRegionKind", visitor, INT(3), function),
              "ValueError", "region");
  CHECK_FAILS(CALL(&result, "ffi.StructuralMutatorVarRemapSet", mutator, INT(1), NO), "TypeError",
              "object-backed");
  CHECK_FAILS(call(attribute("__ffi_shallow_copy__", visitor.type_index), &visitor, 1, &result),
              "TypeError", "cannot be copied");

  Entry hook = (Entry)attribute("__s_visit__", kTVMFFIArray).v_ptr;
  CHECK_FAILS(raised(hook(NULL, array)), "TypeError", "ffi.StructuralVisitor");
  CHECK_FAILS(raised(hook(visitor.v_obj, INT(1))), "TypeError", "`int`");
  CHECK_FAILS(raised(first_entry(mutator)(visitor.v_obj, array)), "TypeError", "StructuralMutator");

  /* A caller's own visitor, with no table. */
  TVMFFIAny hollow = node(visitor.type_index, NONE, NONE);
  CHECK_FAILS(CALL(&result, "ffi.StructuralVisitorVisit", hollow, NO), "ValueError", "NULL entry");
  CHECK_FAILS(raised(first_entry(visitor)(hollow.v_obj, array)), "TypeError", "another table");
  drop(hollow), drop(function), drop(array);
}

int main(void) {
  /* Both outlive the walks that made them. */
  MAKE("ffi.StructuralVisit", INT(1), ON(kTVMFFIInt, keep_visitor));
  MAKE("ffi.StructuralMutate", INT(1), ARRAY(ARRAY(INT(kTVMFFIInt), FUNCTION(keep_mutator), NO)));
  values();
  tensors();
  callback_lists();
  walkers();
  drop(visitor), drop(mutator);
  return 0;
}

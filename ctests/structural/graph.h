/* Reflected types written in C, and short ways to build graphs of them and to walk those.
 * Each maker takes over the values that it is given; pass `share(value)` to keep one. */
#ifndef CTESTS_STRUCTURAL_GRAPH_H_
#define CTESTS_STRUCTURAL_GRAPH_H_

#include <stddef.h>

#include "fixtures.h"

#define NONE TenonAnyNone()
#define INT TenonAnyInt
#define NO TenonAnyBool(0)
#define YES TenonAnyBool(1)

static inline TVMFFIAny share(TVMFFIAny value) {
  TVMFFIAny owned = NONE;
  CHECK_OK(TVMFFIAnyViewToOwnedAny(&value, &owned));
  return owned;
}

static inline void drop(TVMFFIAny value) {
  if (value.type_index >= kTVMFFIObject) TVMFFIObjectDecRef(value.v_obj);
}

static inline TVMFFIAny consume(const char *name, TVMFFIAny *args, int32_t count) {
  TVMFFIAny result;
  CHECK_OK(call_global(name, args, count, &result));
  for (int i = 0; i < count; ++i) drop(args[i]);
  return result;
}

/* Calls a global function that must succeed, and releases its arguments. */
#define MAKE(name, ...) \
  consume(name, (TVMFFIAny[]){__VA_ARGS__}, COUNT(((TVMFFIAny[]){__VA_ARGS__})))
#define ARRAY(...) MAKE("ffi.Array", __VA_ARGS__)
#define LIST(...) MAKE("ffi.List", __VA_ARGS__)
#define MAP(...) MAKE("ffi.Map", __VA_ARGS__)
#define DICT(...) MAKE("ffi.Dict", __VA_ARGS__)
#define EMPTY consume("ffi.Array", NULL, 0)
#define FUNCTION(call) TenonAnyObject(make_function(call, NULL, NULL))
/* A list of one callback. */
#define ON(type_index, call) ARRAY(ARRAY(INT(type_index), FUNCTION(call)))

/* Every type here has two fields, `a` and `b`. */
typedef struct {
  TVMFFIObject header;
  TVMFFIAny a, b;
} Node;

static inline Node *node_of(TVMFFIAny value) { return (Node *)value.v_obj; }

static inline void delete_node(void *self, int flags) {
  Node *node = self;
  if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) drop(node->a), drop(node->b);
  if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) free(node);
}

static inline TVMFFIAny node(int32_t type_index, TVMFFIAny a, TVMFFIAny b) {
  Node *made = calloc(1, sizeof *made);
  CHECK(made);
  made->header.combined_ref_count = (1ull << 32) | 1;
  made->header.type_index = type_index;
  made->header.deleter = delete_node;
  made->a = a, made->b = b;
  return TenonAnyObject(made);
}

static inline int get_field(void *field, TVMFFIAny *result) {
  return TVMFFIAnyViewToOwnedAny(field, result);
}

static inline int set_field(void *field, const TVMFFIAny *value) {
  TVMFFIAny old = *(TVMFFIAny *)field;
  *(TVMFFIAny *)field = share(*value);
  drop(old);
  return 0;
}

__attribute__((unused)) PACKED(copy_node) {
  *result = node(args[0].type_index, share(node_of(args[0])->a), share(node_of(args[0])->b));
  return 0;
}

static inline void set_attribute(int32_t type_index, const char *name, TVMFFIAny value) {
  CHECK_OK(TVMFFITypeRegisterAttr(type_index, BYTES(name), &value));
  drop(value);
}

/* `a_flags` and `get_a` are for the first field. */
static inline int32_t define_with(const char *key, int kind, int64_t a_flags,
                                  TVMFFIFieldGetter get_a) {
  int32_t type_index = TVMFFITypeGetOrAllocIndex(BYTES(key), -1, 1, 0, 1, kTVMFFIObject);
  TVMFFITypeMetadata metadata = {.total_size = sizeof(Node), .structural_eq_hash_kind = kind};
  CHECK_OK(TVMFFITypeRegisterMetadata(type_index, &metadata));
  for (int is_b = 0; is_b < 2; ++is_b) {
    TVMFFIFieldInfo field = {.name = TenonByteArray(is_b ? "b" : "a"),
                             .flags = is_b ? 0 : a_flags,
                             .size = sizeof(TVMFFIAny),
                             .alignment = 8,
                             .offset = is_b ? offsetof(Node, b) : offsetof(Node, a),
                             .getter = is_b ? get_field : get_a,
                             .setter = (void *)set_field,
                             .field_static_type_index = kTVMFFIAny};
    CHECK_OK(TVMFFITypeRegisterField(type_index, &field));
  }
  set_attribute(type_index, "__ffi_shallow_copy__", FUNCTION(copy_node));
  return type_index;
}

static inline int32_t define(const char *key, int kind) {
  return define_with(key, kind, 0, get_field);
}

static inline int call(TVMFFIAny function, TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  *result = NONE;
  return TVMFFIFunctionCall(function.v_obj, args, count, result);
}

/* Hooks that treat a node as its first field alone. */
__attribute__((unused)) PACKED(equal_by_a) {
  TVMFFIAny fields[] = {node_of(args[0])->a, node_of(args[1])->a, INT(0), TenonAnyString("a")};
  return call(args[2], fields, 4, result);
}

__attribute__((unused)) PACKED(hash_by_a) {
  return call(args[2], (TVMFFIAny[]){node_of(args[0])->a, args[1], INT(0)}, 3, result);
}

/* A callback for walks that goes on, and one for maps that adds 1. */
__attribute__((unused)) PACKED(advance) { return 0; }

__attribute__((unused)) PACKED(increment) {
  *result = INT(args[0].v_int64 + 1);
  return 0;
}

/* The next four borrow their arguments. */
static inline int is_equal(TVMFFIAny a, TVMFFIAny b) {
  return (int)MAKE("ffi.StructuralEqual", share(a), share(b), NO, NO).v_int64;
}

static inline uint64_t hash_of(TVMFFIAny value) {
  return (uint64_t)MAKE("ffi.StructuralHash", share(value), NO, NO).v_int64;
}

static inline void check_repr(TVMFFIAny value, const char *text) {
  TVMFFIAny printed = MAKE("ffi.ReprPrint", share(value));
  CHECK_TEXT(&printed, text);
  drop(printed);
}

static inline void check_mismatch(TVMFFIAny a, TVMFFIAny b, const char *text) {
  TVMFFIAny paths = MAKE("ffi.GetFirstStructuralMismatch", share(a), share(b), NO, NO);
  check_repr(paths, text);
  drop(paths);
}

/* Every operation that walks a whole value. `run` borrows it, and gives the status. */
enum { EQUAL, MISMATCH, HASH, KEY, WALK, VISIT, MAP_OVER, MUTATE, OPERATIONS };

static inline int run(int operation, TVMFFIAny value) {
  TVMFFIAny none = EMPTY, result = NONE;
  int status = operation == EQUAL      ? CALL(&result, "ffi.StructuralEqual", value, value, NO, NO)
               : operation == MISMATCH ? CALL(&result, "ffi.GetFirstStructuralMismatch", value,
                                              value, NO, NO)
               : operation == HASH     ? CALL(&result, "ffi.StructuralHash", value, NO, NO)
               : operation == KEY      ? CALL(&result, "ffi.StructuralKey", value)
               : operation == WALK ? CALL(&result, "ffi.StructuralWalk", value, none, none, INT(0))
               : operation == VISIT ? CALL(&result, "ffi.StructuralVisit", value, none)
               : operation == MUTATE
                   ? CALL(&result, "ffi.StructuralMutate", value, none)
                   : CALL(&result, "ffi.StructuralMap", value, none, none, INT(1));
  drop(none), drop(result);
  return status;
}

#endif /* CTESTS_STRUCTURAL_GRAPH_H_ */

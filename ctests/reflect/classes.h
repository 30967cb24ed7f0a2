/* Defines classes at run time as a language binding does, and reaches objects by reflection.
 * Each value that a function here gives is owned. */
#ifndef CTESTS_REFLECT_CLASSES_H_
#define CTESTS_REFLECT_CLASSES_H_

#include "fixtures.h"

#define HEADER ((int64_t)sizeof(TVMFFIObject))
#define INT TenonAnyInt
#define STR TenonAnyString

/* The result of a global function, which must succeed. */
#define MAKE(name, ...) make(name, (TVMFFIAny[]){__VA_ARGS__}, COUNT(((TVMFFIAny[]){__VA_ARGS__})))

/* The status of a call to a function value. */
#define APPLY(result, function, ...)                                      \
  TVMFFIFunctionCall((function).v_obj, (TVMFFIAny[]){__VA_ARGS__},        \
                     COUNT(((TVMFFIAny[]){__VA_ARGS__})), none_at(result))

#define RELEASE(...) release_all((TVMFFIAny[]){__VA_ARGS__}, COUNT(((TVMFFIAny[]){__VA_ARGS__})))

#define CHECK_REPR(value, text)                    \
  do {                                             \
    TVMFFIAny repr = MAKE("ffi.ReprPrint", value); \
    CHECK_TEXT(&repr, text);                       \
    RELEASE(repr);                                 \
  } while (0)

static inline TVMFFIAny *none_at(TVMFFIAny *result) {
  *result = TenonAnyNone();
  return result;
}

static inline TVMFFIAny make(const char *name, TVMFFIAny *args, int32_t count) {
  TVMFFIAny result;
  CHECK_OK(call_global(name, args, count, &result));
  return result;
}

static inline void release_all(TVMFFIAny *values, int32_t count) {
  for (int32_t i = 0; i < count; ++i) TenonAnyRelease(&values[i]);
}

static inline TVMFFIAny empty_list(void) { return make("ffi.List", NULL, 0); }

static inline int32_t index_of(const char *key) {
  int32_t index = -1;
  CHECK_OK(TVMFFITypeKeyToIndex(BYTES(key), &index));
  return index;
}

static inline int32_t new_type(const char *key, int32_t parent) {
  int32_t depth = parent < 0 ? 0 : TVMFFIGetTypeInfo(parent)->type_depth + 1;
  int32_t index = TVMFFITypeGetOrAllocIndex(BYTES(key), -1, depth, 0, 1, parent);
  CHECK(index >= kTVMFFIDynObjectBegin);
  return index;
}

/* Borrowed. */
static inline TVMFFIAny attribute(int32_t type, const char *name) {
  const TVMFFITypeAttrColumn *column = TVMFFIGetTypeAttrColumn(BYTES(name));
  CHECK(column);
  /* Another thread may be growing the column. */
  if (type >= __atomic_load_n(&column->size, __ATOMIC_ACQUIRE)) return TenonAnyNone();
  return __atomic_load_n(&column->data, __ATOMIC_ACQUIRE)[type];
}

static inline void set_hook(int32_t type, const char *name, TVMFFISafeCallType call) {
  TVMFFIAny hook = TenonAnyObject(make_function(call, NULL, NULL));
  CHECK_OK(TVMFFITypeRegisterAttr(type, BYTES(name), &hook));
  RELEASE(hook);
}

/* If a test sets this, every setter calls it first, and fails if it does. */
static int (*before_set)(const TVMFFIAny *value);

static inline int convert_as_is(void *state, const TVMFFIAny *value, TVMFFIAny *result) {
  (void)state;
  if (before_set && before_set(value) != 0) return -1;
  return TVMFFIAnyViewToOwnedAny(value, result);
}

/* Adds a field, of which the caller has filled in whatever is not given here. */
static inline void add_field_with(int32_t type, const char *name, int32_t static_type,
                                  int64_t offset, int64_t size, TVMFFIFieldInfo field) {
  TVMFFIAny convert = INT((intptr_t)convert_as_is);
  TVMFFIAny setter = MAKE("ffi.MakeFieldSetter", INT(static_type), INT(0), convert);
  field.name = TenonByteArray(name);
  field.flags |= kTVMFFIFieldFlagBitMaskWritable | kTVMFFIFieldFlagBitSetterIsFunctionObj;
  field.size = field.alignment = size;
  field.offset = offset;
  field.getter = (TVMFFIFieldGetter)MAKE("ffi.MakeFieldGetter", INT(static_type)).v_int64;
  field.setter = setter.v_obj;
  field.field_static_type_index = static_type;
  CHECK_OK(TVMFFITypeRegisterField(type, &field));
  RELEASE(setter);
}

static inline void add_field(int32_t type, const char *name, int32_t static_type, int64_t offset,
                             int64_t size) {
  add_field_with(type, name, static_type, offset, size, (TVMFFIFieldInfo){.flags = 0});
}

static inline int finish_class(int32_t type, int64_t size) {
  TVMFFIAny none;
  return CALL(&none, "ffi._PyClassRegisterTypeAttrColumns", INT(type), INT(size));
}

/* A class with one field, `item`, that holds anything. */
static inline int32_t define_box(const char *key) {
  int32_t type = new_type(key, kTVMFFIObject);
  add_field(type, "item", kTVMFFIAny, HEADER, 16);
  CHECK_OK(finish_class(type, HEADER + 16));
  return type;
}

static inline TVMFFIAny new_box(int32_t type, TVMFFIAny item) {
  TVMFFIAny box;
  CHECK_OK(APPLY(&box, attribute(type, "__ffi_init__"), item));
  return box;
}

/* Borrowed. */
static inline TVMFFIAny item_of(TVMFFIAny box) { return *(TVMFFIAny *)(box.v_obj + 1); }

/* Borrowed from an Array or a List. */
static inline TVMFFIAny item_at(TVMFFIAny sequence, int64_t at) {
  return ((TVMFFIAny *)((TVMFFISeqCell *)(sequence.v_obj + 1))->data)[at];
}

static inline const TVMFFIFieldInfo *find_field(int32_t type, const char *name) {
  const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(type);
  for (int32_t i = 0; i < info->num_fields; ++i) {
    if (bytes_equal(info->fields[i].name, name)) return &info->fields[i];
  }
  CHECK(info->type_depth > 0);
  return find_field(info->type_ancestors[info->type_depth - 1]->type_index, name);
}

static inline TVMFFIAny get_field(TVMFFIAny object, const char *name) {
  const TVMFFIFieldInfo *field = find_field(object.type_index, name);
  TVMFFIAny value = TenonAnyNone();
  CHECK_OK(field->getter((char *)object.v_obj + field->offset, &value));
  return value;
}

static inline int set_field(TVMFFIAny object, const char *name, TVMFFIAny value) {
  const TVMFFIFieldInfo *field = find_field(object.type_index, name);
  void *address = (char *)object.v_obj + field->offset;
  if (!(field->flags & kTVMFFIFieldFlagBitSetterIsFunctionObj)) {
    return ((TVMFFIFieldSetter)field->setter)(address, &value);
  }
  TVMFFIAny none;
  return APPLY(&none, TenonAnyObject(field->setter), TenonAnyPointer(address), value);
}

/* Borrowed. */
static inline TVMFFIAny method(int32_t type, const char *name) {
  const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(type);
  for (int32_t i = 0; i < info->num_methods; ++i) {
    if (bytes_equal(info->methods[i].name, name)) return info->methods[i].method;
  }
  check_failed("no such method", 0, name);
}

/* Runs `body` on a thread with a 256 KiB stack. */
static inline void on_small_stack(void *(*body)(void *)) {
  pthread_attr_t small;
  pthread_t thread;
  CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 256 << 10));
  CHECK(!pthread_create(&thread, &small, body, NULL) && !pthread_join(thread, NULL));
  pthread_attr_destroy(&small);
}

#endif /* CTESTS_REFLECT_CLASSES_H_ */

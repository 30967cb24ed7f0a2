/* A chain of a million objects of any kind is freed on a thread with a small stack. */
#include "fixtures.h"

/* Each of these makes an object that holds a reference to `inner`. */
typedef TVMFFIObjectHandle (*Link)(TVMFFIObjectHandle inner);

static TVMFFIObjectHandle by_global(const char *name, TVMFFIAny *args, int32_t count) {
  TVMFFIAny result;
  CHECK_OK(call_global(name, args, count, &result));
  return result.v_obj;
}

static TVMFFIObjectHandle in_array(TVMFFIObjectHandle inner) {
  return by_global("ffi.Array", (TVMFFIAny[]){TenonAnyObject(inner)}, 1);
}

static TVMFFIObjectHandle in_list(TVMFFIObjectHandle inner) {
  return by_global("ffi.List", (TVMFFIAny[]){TenonAnyObject(inner)}, 1);
}

static TVMFFIObjectHandle as_map_key(TVMFFIObjectHandle inner) {
  return by_global("ffi.Map", (TVMFFIAny[]){TenonAnyObject(inner), TenonAnyInt(0)}, 2);
}

static TVMFFIObjectHandle as_dict_value(TVMFFIObjectHandle inner) {
  return by_global("ffi.Dict", (TVMFFIAny[]){TenonAnyInt(0), TenonAnyObject(inner)}, 2);
}

static TVMFFIObjectHandle as_cause_or_context(TVMFFIObjectHandle inner) {
  TVMFFIObjectHandle error;
  int is_error = TVMFFIObjectGetTypeIndex(inner) == kTVMFFIError;
  CHECK_OK(TVMFFIErrorCreateWithCauseAndExtraContext(BYTES("E"), BYTES(""), BYTES(""),
                                                     is_error ? inner : NULL,
                                                     is_error ? NULL : inner, &error));
  return error;
}

static void release(void *object) { TVMFFIObjectDecRef(object); }

PACKED(nothing) { return 0; }

static TVMFFIObjectHandle in_closure(TVMFFIObjectHandle inner) {
  TVMFFIObjectIncRef(inner);
  return make_function(nothing, inner, release);
}

static TVMFFIObjectHandle in_opaque(TVMFFIObjectHandle inner) {
  TVMFFIObjectHandle object;
  TVMFFIObjectIncRef(inner);
  CHECK_OK(TVMFFIObjectCreateOpaque(inner, kTVMFFIOpaquePyObject, release, &object));
  return object;
}

static float element;

static TVMFFIObjectHandle as_tensor_owner(TVMFFIObjectHandle inner) {
  DLTensor view = TenonDLTensor(&element, F32, 0, NULL);
  TVMFFIObjectHandle tensor;
  TVMFFIObjectIncRef(inner);
  CHECK_OK(TenonTensorWrap(&view, 0, inner, release, &tensor));
  return tensor;
}

static TVMFFIObjectHandle under_view(TVMFFIObjectHandle inner) {
  if (TVMFFIObjectGetTypeIndex(inner) != kTVMFFITensor) return as_tensor_owner(inner);
  TVMFFIObjectHandle view;
  CHECK_OK(TVMFFITensorCreateUnsafeView(inner, TVMFFITensorGetDLTensorPtr(inner), &view));
  return view;
}

static TVMFFIObjectHandle through_dlpack(TVMFFIObjectHandle inner) {
  if (TVMFFIObjectGetTypeIndex(inner) != kTVMFFITensor) return as_tensor_owner(inner);
  DLManagedTensorVersioned *loan;
  TVMFFIObjectHandle tensor;
  CHECK_OK(TVMFFITensorToDLPackVersioned(inner, &loan));
  CHECK_OK(TVMFFITensorFromDLPackVersioned(loan, 0, 0, &tensor));
  return tensor;
}

static const Link links[] = {in_array,   in_list,   as_map_key,      as_dict_value,
                             in_closure, in_opaque, as_tensor_owner, as_cause_or_context,
                             under_view, through_dlpack};

static TVMFFIObjectHandle of_every_kind(TVMFFIObjectHandle inner) {
  static int next;
  return links[next++ % COUNT(links)](inner);
}

static void *release_on_this_thread(void *object) {
  release(object);
  return NULL;
}

static void check_chain(Link link) {
  int released = 0;
  TVMFFIObjectHandle chain = make_witness(&released);
  for (int64_t depth = scaled(1000000, 1000); depth > 0; --depth) {
    TVMFFIObjectHandle outer = link(chain);
    TVMFFIObjectDecRef(chain);
    chain = outer;
  }
  CHECK(released == 0);

  pthread_attr_t small_stack;
  pthread_t thread;
  CHECK(!pthread_attr_init(&small_stack) && !pthread_attr_setstacksize(&small_stack, 256 << 10));
  CHECK(!pthread_create(&thread, &small_stack, release_on_this_thread, chain));
  CHECK(!pthread_join(thread, NULL) && !pthread_attr_destroy(&small_stack));
  CHECK(released == 1);
}

int main(void) {
  for (int i = 0; i < COUNT(links); ++i) check_chain(links[i]);
  check_chain(of_every_kind);
  return 0;
}

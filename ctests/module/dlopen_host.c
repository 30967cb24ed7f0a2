/* A C host that opened Tenon privately runs a kernel library that was built with upstream's C++
 * headers and linked to no libtvm_ffi. */
#define CHECK_UNLINKED
#include <dlfcn.h>

#include "check.h"

static void *library;
static TVMFFIObjectHandle module;

#define API(name) ((__typeof__(&name))dlsym(library, #name))

static int call(const char *name, TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  TVMFFIObjectHandle function;
  CHECK(API(TenonModuleGetFunction)(module, name, &function) == 0);
  *result = TenonAnyNone();
  int status = API(TVMFFIFunctionCall)(function, args, count, result);
  API(TVMFFIObjectDecRef)(function);
  return status;
}

static void check_throws(const char *name, TVMFFIAny *args, int32_t count, const char *kind,
                         const char *phrase) {
  TVMFFIAny result;
  TVMFFIObjectHandle error;
  CHECK(call(name, args, count, &result) == -1);
  API(TVMFFIErrorMoveFromRaised)(&error);
  CHECK(!strcmp(TVMFFIErrorGetCellPtr(error)->kind.data, kind));
  CHECK(strstr(TVMFFIErrorGetCellPtr(error)->message.data, phrase));
  API(TVMFFIObjectDecRef)(error);
}

static void takes_allocates_and_returns_tensors(void) {
  float data[] = {1, 2, 3};
  DLTensor view = TenonDLTensor(data, TenonDataType(kDLFloat, 32), 1, (int64_t[]){3});
  TVMFFIObjectHandle tensor;
  CHECK(API(TenonTensorWrap)(&view, 0, NULL, NULL, &tensor) == 0);
  TVMFFIAny forms[] = {TenonAnyDLTensor(&view), TenonAnyObject(tensor)}, result;
  for (int i = 0; i < COUNT(forms); ++i) {
    CHECK(call("scale", (TVMFFIAny[]){forms[i], TenonAnyFloat(2.5)}, 2, &result) == 0);
    const DLTensor *y = TenonAnyGetTensor(&result);
    CHECK(y->shape[0] == 3 && !memcmp(y->data, (float[]){2.5f, 5, 7.5f}, sizeof data));
    API(TenonAnyRelease)(&result);
  }
  API(TVMFFIObjectDecRef)(tensor);

  view.ndim = 0;
  check_throws("scale", (TVMFFIAny[]){forms[0], TenonAnyFloat(1)}, 2, "ValueError", "a vector");
  check_throws("scale", (TVMFFIAny[]){TenonAnyInt(1), TenonAnyFloat(1)}, 2, "TypeError", "#0");
}

static void looks_up_and_adds_keys(int size) {
  static char names[302][24];
  TVMFFIAny keys[302], values[302], result;
  for (int i = 0; i < size + 2; ++i) {
    snprintf(names[i], sizeof names[i], i % 2 ? "k%d" : "a long key %d", i);
    keys[i] = TenonAnyString(names[i]);
    values[i] = TenonAnyInt(7 * i);
  }
  TVMFFIObjectHandle map;
  CHECK(API(TenonMapCreate)(keys, values, size, &map) == 0);
  for (int i = 0; i < size; i += scaled(1, 10)) {
    CHECK(call("look_up", (TVMFFIAny[]){TenonAnyObject(map), keys[i]}, 2, &result) == 0);
    CHECK(result.v_int64 == 7 * i);
  }
  check_throws("look_up", (TVMFFIAny[]){TenonAnyObject(map), keys[size]}, 2, "KeyError", "");

  /* A borrowed map is copied; one that is handed over is changed where it is, if there is room. */
  TVMFFIAny ways[] = {TenonAnyObject(map), {.type_index = kTVMFFIObjectRValueRef, .v_ptr = &map}};
  for (int way = 0; way < COUNT(ways); ++way) {
    TVMFFIAny grown;
    CHECK(call("with_key", (TVMFFIAny[]){ways[way], keys[size], values[size]}, 3, &grown) == 0);
    for (int i = 0; i <= size; ++i) {
      CHECK(API(TenonMapGet)(grown.v_obj, &keys[i], &result) == 0 && result.v_int64 == 7 * i);
    }
    API(TenonAnyRelease)(&grown);
  }
  API(TVMFFIObjectDecRef)(map);
}

int main(void) {
  CHECK(dlsym(RTLD_DEFAULT, "TVMFFIFunctionCall") == NULL);
  CHECK(library = dlopen(LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL));
  CHECK(API(TenonModuleLoad)(KERNEL("upstream_cxx"), &module) == 0);

  takes_allocates_and_returns_tensors();
  for (int size = 1; size <= 300; size += size < 10 ? 1 : scaled(1, 58)) {
    looks_up_and_adds_keys(size);
  }

  TVMFFIAny device = TenonAnyDevice((DLDevice){kDLCUDA, 1}), result;
  CHECK(API(TVMFFIEnvSetStream)(kDLCUDA, 1, &module, NULL) == 0);
  CHECK(call("stream_of", &device, 1, &result) == 0 && result.v_ptr == &module);

  check_throws("throw_standard", NULL, 0, "InternalError", "a standard exception");
  API(TVMFFIObjectDecRef)(module);
  return 0;
}

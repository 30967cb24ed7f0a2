/* The system library, and the blob in which a library carries its imports. */
#include "modules.h"

#define WORDS(...) COUNT(((uint64_t[]){__VA_ARGS__})), (uint64_t[]){__VA_ARGS__}

static TVMFFIAny result;

PACKED(give_one) { return *result = TenonAnyInt(1), 0; }
PACKED(give_two) { return *result = TenonAnyInt(2), 0; }

static int system_library(const char *prefix, TVMFFIAny *module) {
  return CALL(module, "ffi.SystemLib", TenonAnyString(prefix));
}

/* The loader of the kind "test": the payload is the prefix of a system library. */
PACKED(load_from_bytes) {
  char prefix[16];
  TVMFFIByteArray payload = TenonAnyGetText(&args[0]);
  snprintf(prefix, sizeof prefix, "%.*s", (int)payload.size, payload.data);
  return system_library(prefix, result);
}

static void prefixed_names_come_first(void) {
  CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_number", (void *)give_one));
  CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_leafnumber", (void *)give_two));
  CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_leafin_leaf", (void *)give_two));
  TVMFFIAny bare, leaf, again, other;
  CHECK_OK(call_global("ffi.SystemLib", NULL, 0, &bare));
  CHECK_OK(system_library("leaf", &leaf) || system_library("leaf", &again));
  CHECK_OK(system_library("other", &other));
  CHECK(leaf.v_obj == again.v_obj && leaf.v_obj != other.v_obj);
  CHECK(ask(bare, "number", bare) == 1 && ask(leaf, "number", bare) == 2);
  CHECK(ask(other, "number", bare) == 1);
  CHECK_FAILS(call_in(other, "in_leaf", bare, &result), NULL, "in_leaf");
  TVMFFIAny *made[] = {&bare, &leaf, &again, &other};
  for (int i = 0; i < COUNT(made); ++i) TenonAnyRelease(made[i]);
}

static void shared_library_brings_its_imports(void) {
  TVMFFIObjectHandle loader = make_function(load_from_bytes, NULL, NULL), refused;
  CHECK_FAILS(TenonModuleLoad(KERNEL("with_blob"), &refused), "RuntimeError", "test");
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("ffi.Module.load_from_bytes.test"), loader, 0));
  TVMFFIObjectDecRef(loader);
  TVMFFIAny module = load(KERNEL("with_blob"));
  CHECK(ask(module, "own", module) == 9 && ask(module, "in_leaf", module) == 2);
  TenonAnyRelease(&module);
}

/* Loads a system library whose blob is these words, then the library and one "test" module, less
 * its last `cut` bytes. Each blob is a block of its own, so that valgrind sees a read past it. */
static int load_blob(int count, const uint64_t *words, size_t cut) {
  static char *blobs[128];
  static int next;
  const char modules[] = "\4\0\0\0\0\0\0\0_lib\4\0\0\0\0\0\0\0test\4\0\0\0\0\0\0\0leaf";
  char whole[256], prefix[16], symbol[64];
  uint64_t size = 8 * count + sizeof modules - 1 - cut;
  memcpy(whole, &size, 8);
  memcpy(whole + 8, words, 8 * count);
  memcpy(whole + 8 + 8 * count, modules, sizeof modules);
  blobs[next] = memcpy(malloc(8 + size), whole, 8 + size);
  snprintf(prefix, sizeof prefix, "blob%d", next);
  snprintf(symbol, sizeof symbol, "%s__tvm_ffi__library_bin", prefix);
  CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol(symbol, blobs[next++]));

  TVMFFIAny module;
  if (system_library(prefix, &module)) return -1;
  CHECK(ask(module, "in_leaf", module) == 2);
  TenonAnyRelease(&module);
  return 0;
}

static void malformed_blobs_are_refused(void) {
  CHECK_OK(load_blob(WORDS(3, 0, 1, 1, 1, 1), 0));
  for (size_t cut = 1; cut <= 84; ++cut) {
    CHECK_FAILS(load_blob(WORDS(3, 0, 1, 1, 1, 1), cut), NULL, "");
  }
  CHECK_FAILS(load_blob(WORDS(0, 0), 0), NULL, ""); /* no rows */
  CHECK_FAILS(load_blob(WORDS(UINT64_MAX, 0, 1, 1, 1, 1), 0), NULL, ""); /* too many rows */
  CHECK_FAILS(load_blob(WORDS(3, 0, 5, 5, 1, 1), 0), NULL, ""); /* a row past the children */
  CHECK_FAILS(load_blob(WORDS(3, 1, 0, 1, 1, 1), 0), NULL, ""); /* a row that runs backwards */
  CHECK_FAILS(load_blob(WORDS(3, 0, 1, 1, 1, 2), 0), NULL, ""); /* a child that is not there */
  CHECK_FAILS(load_blob(WORDS(3, 0, 1, 1, 1, 0), 0), NULL, ""); /* its own child */
}

int main(void) {
  prefixed_names_come_first();
  shared_library_brings_its_imports();
  malformed_blobs_are_refused();
  return 0;
}

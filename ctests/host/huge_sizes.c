/* A text too large to copy is an error from every function that takes one, never an abort. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixtures.h"

#define TOO_LONG(call) CHECK_FAILS(call, "ValueError", "longer than")
#define NO_MEMORY(call) CHECK_FAILS(call, "MemoryError", "")

enum { kLongestName = 1 << 20, kHuge = 32 << 20 };

PACKED(nothing) { return 0; }

static void leave_room_for(size_t bytes) {
  size_t pages;
  FILE *usage = fopen("/proc/self/statm", "r");
  CHECK(fscanf(usage, "%zu", &pages) == 1 && !fclose(usage));
  bytes += pages * sysconf(_SC_PAGESIZE);
  struct rlimit limit = {bytes, bytes};
  CHECK(!setrlimit(RLIMIT_AS, &limit));
}

int main(void) {
  char *text = mmap(NULL, kHuge + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(text != MAP_FAILED);
  memset(text, 'a', kHuge);
  TVMFFIByteArray huge = {text, kHuge}, longest = {text, kLongestName}, *small = BYTES("test.Huge");
  TVMFFIObjectHandle function = make_function(nothing, NULL, NULL), out, error;
  TVMFFIAny any, module, one = TenonAnyInt(1), callee = TenonAnyObject(function);
  int32_t type = TVMFFITypeGetOrAllocIndex(small, -1, 1, 0, 1, kTVMFFIObject);
  CHECK_OK(TVMFFIErrorCreate(small, &huge, NULL, &error));
  CHECK_OK(call_global("ffi.SystemLib", NULL, 0, &module));
  CHECK_OK(TVMFFIFunctionSetGlobal(&longest, function, 0));
  CHECK_FAILS(TVMFFIFunctionSetGlobal(&longest, function, 0), "RuntimeError", "a...` is already");
  /* Valgrind itself could not run within the limit. */
  int is_limited = !getenv("UNDER_VALGRIND");
  if (is_limited) leave_room_for(kHuge / 2);

  TOO_LONG(TVMFFIFunctionSetGlobal(&huge, function, 0));
  TOO_LONG(TVMFFIFunctionSetGlobalFromMethodInfo(
      &(TVMFFIMethodInfo){.name = *small, .metadata = huge, .method = callee}, 0));
  CHECK(!TVMFFIFunctionGetGlobal(small, &out) && !out);
  TOO_LONG(TVMFFITypeGetOrAllocIndex(&huge, -1, 1, 0, 1, kTVMFFIObject));
  TOO_LONG(TVMFFITypeRegisterField(type, &(TVMFFIFieldInfo){.name = huge}));
  TOO_LONG(TVMFFITypeRegisterMethod(type, &(TVMFFIMethodInfo){.doc = huge, .method = callee}));
  TOO_LONG(TVMFFITypeRegisterMetadata(type, &(TVMFFITypeMetadata){.doc = huge}));
  TOO_LONG(TVMFFITypeRegisterAttr(type, &huge, &one));
  TOO_LONG(TenonModuleLoad(text, &out));
  TOO_LONG(CALL(&(TVMFFIAny){0}, "ffi.ModuleLoadFromFile", TenonAnyString(text)));
  TOO_LONG(CALL(&(TVMFFIAny){0}, "ffi.SystemLib", TenonAnyString(text)));
  TOO_LONG(TenonModuleGetFunction(module.v_obj, text, &out));
  TOO_LONG(TVMFFIEnvModRegisterContextSymbol(text, text));
  TOO_LONG(TVMFFIEnvModRegisterSystemLibSymbol(text, text));
  TOO_LONG(TVMFFIEnvRegisterCAPI(text, NULL));
  CHECK_FAILS(TVMFFITypeKeyToIndex(&huge, &type), "InternalError", "Cannot find type `aaa");
  CHECK_FAILS(TVMFFIDataTypeFromString(&huge, &(DLDataType){0}), "ValueError", "unknown dtype");
  CHECK(TVMFFIBacktrace(text, 1, text, 0)->size < kHuge);

  if (is_limited) {
    NO_MEMORY(TVMFFIStringFromByteArray(&huge, &any));
    NO_MEMORY(TVMFFIBigIntFromByteArray(&huge, &any));
    NO_MEMORY(TenonArrayCreate((TVMFFIAny[]){callee, TenonAnyString(text)}, 2, &out));
    NO_MEMORY(TVMFFIErrorCreate(small, &huge, NULL, &out));
    NO_MEMORY((TVMFFIErrorSetRaisedFromCStr("ValueError", text), -1));
    NO_MEMORY(TenonErrorFormat(error, &any));
  }
  CHECK(strong_count(function) == 2);
  TVMFFIObjectDecRef(function);
  TVMFFIObjectDecRef(error);
  TenonAnyRelease(&module);
  return 0;
}

/* Under a cap on address space everything succeeds or is a MemoryError, and nothing aborts. */
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

enum { kMany = 40000 };

static TVMFFIAny ints[kMany], none;
static TVMFFIAny records, records_text, graph_text, shared, shared_copy, deep, other_deep, deep_text;
static TVMFFIAny shape, int_array, bytes, bytes_graph, digits;

PACKED(nothing) { return 0; }

static void leave_room_for(size_t spare) {
  size_t pages;
  FILE *usage = fopen("/proc/self/statm", "r");
  CHECK(fscanf(usage, "%zu", &pages) == 1 && !fclose(usage));
  rlim_t cap = pages * sysconf(_SC_PAGESIZE);
  struct rlimit limit;
  CHECK(!getrlimit(RLIMIT_AS, &limit));
  CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){cap, limit.rlim_max}));
  /* Takes what the allocator had in stock. */
  for (size_t size = 1 << 20; size; size /= 2)
    for (void *volatile block = &limit; block;) block = malloc(size);
  for (size_t size = 1024; size; size -= 8)
    for (void *volatile block = &limit; block;) block = malloc(size);
  CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){cap + spare, limit.rlim_max}));
}

/* Takes the value over, and puts it inside this many Arrays. */
static TVMFFIAny nest(TVMFFIAny value, int levels) {
  while (levels--) {
    TVMFFIAny inner = value;
    CHECK_OK(CALL(&value, "ffi.Array", inner));
    TenonAnyRelease(&inner);
  }
  return value;
}

static void make_inputs(void) {
  static char text[kMany * 16];
  static TVMFFIAny twice[kMany / 2];
  char *end = stpcpy(text, "[");
  for (int i = 0; i < kMany / 4; ++i) end += sprintf(end, "{\"key\":[%d,\"some\\ttext\"]},", i);
  end[-1] = ']';
  records_text = make_string(text);
  CHECK_OK(CALL(&records, "ffi.json.Parse", records_text));
  CHECK_OK(CALL(&graph_text, "ffi.ToJSONGraphString", records, none));
  for (int i = 0; i < kMany; ++i) ints[i] = TenonAnyInt(i);
  CHECK_OK(call_global("ffi.Shape", ints, kMany, &shape));
  CHECK_OK(call_global("ffi.Array", ints, kMany, &int_array));
  for (int i = 0; i < COUNT(twice); i += 2) {
    CHECK_OK(CALL(&twice[i], "ffi.List", ints[i]));
    twice[i + 1] = twice[i];
  }
  CHECK_OK(call_global("ffi.Array", twice, COUNT(twice), &shared));
  CHECK_OK(CALL(&shared_copy, "ffi.DeepCopy", shared));
  deep = nest(ints[1], 5000), other_deep = nest(ints[2], 5000);
  memset(text, '[', 100000), memset(text + 100000, ']', 100000), text[200000] = 0;
  deep_text = make_string(text);
  CHECK_OK(TVMFFIBytesFromByteArray(&(TVMFFIByteArray){text, sizeof text}, &bytes));
  CHECK_OK(CALL(&bytes_graph, "ffi.ToJSONGraphString", bytes, none));
  end = stpcpy(text, "{\"root_index\":0,\"nodes\":[{\"type\":\"ffi.BigInt\",\"data\":\"");
  strcpy((char *)memset(end, '7', 30000) + 30000, "\"}]}");
  digits = make_string(text);
}

/* Makes one more small thing, and keeps it. */
static int make_one(int kind, int number) {
  char name[32];
  TVMFFIByteArray key = {name, sprintf(name, "test.Thing%d", number)};
  TVMFFIObjectHandle handle;
  DLTensor prototype = TenonDLTensor(NULL, F32, 1, &(int64_t){1000});
  switch (kind) {
    case 0: return TenonTensorEmpty(&prototype, &handle);
    case 1: return TVMFFIFunctionCreate(name, nothing, NULL, &handle);
    case 2: return TVMFFIErrorCreate(&key, &key, NULL, &handle);
    case 3:
      return TVMFFIFunctionGetGlobal(BYTES("ffi.List"), &handle) ||
             TVMFFIFunctionCall(handle, ints, 1, &(TVMFFIAny){0});
    case 4: return TenonStreamCreate(kDLCPU, 0, &handle);
    case 5: return -(TVMFFITypeGetOrAllocIndex(&key, -1, 1, 0, 1, kTVMFFIObject) < 0);
    default:
      return TVMFFIFunctionCreate(NULL, nothing, NULL, &handle) ||
             TVMFFIFunctionSetGlobal(&key, handle, 0);
  }
}

static void expect_memory_error(void) { CHECK_FAILS(-1, "MemoryError", ""); }

static const size_t kSpare[] = {0, 256 << 10, 1 << 20, 2 << 20, 5 << 20};

/* Gives 1 in a child that has little memory to spare, and 0 in the parent once that has passed. */
static int in_child(const char *what, size_t spare) {
  int status;
  if (!fork()) return leave_room_for(spare), 1;
  CHECK(wait(&status) > 0);
  if (status) fprintf(stderr, "%s with %zu to spare: status %d\n", what, spare, status), exit(1);
  return 0;
}

static void attempt(const char *name, TVMFFIAny *args, int32_t count) {
  TVMFFIObjectHandle function;
  TVMFFIAny result = none;
  CHECK(!TVMFFIFunctionGetGlobal(BYTES(name), &function) && function);
  for (int i = 0; i < COUNT(kSpare); ++i) {
    if (!in_child(name, kSpare[i])) continue;
    if (TVMFFIFunctionCall(function, args, count, &result)) expect_memory_error();
    TenonAnyRelease(&result);
    _exit(0);
  }
}

#define ATTEMPT(name, ...) \
  attempt(name, (TVMFFIAny[]){__VA_ARGS__}, COUNT(((TVMFFIAny[]){__VA_ARGS__})))

/* The first errors keep their own kind, and those after the reserve is spent are MemoryErrors. */
static void raising_never_fails(void) {
  TenonErrorRaise("ValueError", "no memory at all");
  CHECK_FAILS(-1, "ValueError", "no memory at all");
  for (int i = 0; i < 10000; ++i) {
    TenonErrorRaise("ValueError", "kept for ever");
    TVMFFIObjectHandle error = TenonErrorTake();
    CHECK(error && TVMFFIBacktrace("file", 1, "function", 0));
    TVMFFIErrorGetCellPtr(error)->update_backtrace(error, BYTES("more"), 1);
  }
  TenonErrorRaise("ValueError", "one too many");
  expect_memory_error();
  CHECK(!TVMFFIEnvSetStream(kDLCUDA, 0, NULL, NULL) && !TVMFFIEnvGetStream(kDLCUDA, 0));
}

/* A wide Array of deep ones, inside enough others that its items wait for their deleters. */
static void releasing_needs_no_memory(void) {
  static TVMFFIAny items[3000];
  TVMFFIAny wide;
  int released = 0;
  for (int i = 0; i < COUNT(items); ++i)
    items[i] = nest(TenonAnyObject(make_witness(&released)), i == 2000 ? 20000 : 1);
  CHECK_OK(call_global("ffi.Array", items, COUNT(items), &wide));
  for (int i = 0; i < COUNT(items); ++i) TenonAnyRelease(&items[i]);
  wide = nest(wide, 15);
  leave_room_for(0);
  TenonAnyRelease(&wide);
  CHECK(released == COUNT(items));
}

/* Inputs that are seldom large. */
static void rare_large_inputs(void) {
  static TVMFFIAny same[kMany];
  static int64_t ones[1024];
  static char path[500000];
  TVMFFIAny options, result = none;
  TVMFFIObjectHandle tensor, compile, list;
  for (int i = 0; i < kMany; ++i) same[i] = TenonAnyString("-Dx");
  CHECK_OK(call_global("ffi.Array", same, kMany, &options));
  CHECK_OK(TVMFFIFunctionGetGlobal(BYTES("tenon.Compile"), &compile));
  CHECK_OK(TVMFFIFunctionGetGlobal(BYTES("tenon.LibraryFunctions"), &list));
  memset(path, 'x', sizeof path - 1);
  if (in_child("options and a path", 0)) {
    TVMFFIAny args[] = {same[0], TenonAnyString("sm_80"), options}, name = TenonAnyString(path);
    CHECK_FAILS(TVMFFIFunctionCall(compile, args, COUNT(args), &result), "MemoryError", "");
    CHECK_FAILS(TVMFFIFunctionCall(list, &name, 1, &result), "MemoryError", "");
    _exit(0);
  }
  for (int i = 0; i < COUNT(ones); ++i) ones[i] = 1;
  DLTensor prototype = TenonDLTensor(NULL, F32, COUNT(ones), ones);
  CHECK_OK(TenonTensorEmpty(&prototype, &tensor));
  ATTEMPT("ffi.ReprPrint", TenonAnyObject(tensor));
}

int main(void) {
  if (getenv("UNDER_VALGRIND")) SKIP("valgrind itself could not run within the cap");
  CHECK_OK(TVMFFIEnvSetStream(kDLCUDA, 0, ints, NULL));
  if (in_child("raising", 0)) raising_never_fails(), _exit(0);
  for (int kind = 0; kind <= 6; ++kind)
    for (int i = 0; i < COUNT(kSpare); ++i) {
      if (!in_child((char[]){'0' + kind, 0}, kSpare[i])) continue;
      for (int number = 0; !make_one(kind, number);) ++number;
      expect_memory_error();
      _exit(0);
    }

  int status;
  if (!fork()) releasing_needs_no_memory(), _exit(0);
  CHECK(wait(&status) > 0 && status == 0);
  rare_large_inputs();

  make_inputs();
  TVMFFIAny no = TenonAnyBool(0);
  const char *constructors[] = {"ffi.Shape", "ffi.Array", "ffi.List", "ffi.Map", "ffi.Dict"};
  for (int i = 0; i < COUNT(constructors); ++i) attempt(constructors[i], ints, kMany);
  ATTEMPT("ffi.json.Parse", records_text);
  ATTEMPT("ffi.json.Parse", deep_text);
  ATTEMPT("ffi.FromJSONGraphString", graph_text);
  ATTEMPT("ffi.FromJSONGraphString", bytes_graph);
  ATTEMPT("ffi.ToJSONGraphString", bytes, none);
  ATTEMPT("ffi.ReprPrint", shape);
  ATTEMPT("ffi.FromJSONGraphString", digits);
  ATTEMPT("ffi.StructuralEqual", shared, shared_copy, no, no);
  ATTEMPT("ffi.RecursiveEq", shared, shared_copy);
  ATTEMPT("ffi.GetFirstStructuralMismatch", deep, other_deep, no, no);
  TVMFFIAny library;
  for (int number = 0; number < 5000; ++number) {
    char name[32];
    sprintf(name, "__tvm_ffi_kernel%d", number);
    CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol(name, &library));
    CHECK_OK(make_one(5, number) || make_one(6, number));
  }
  attempt("ffi.FunctionListGlobalNamesFunctor", NULL, 0);
  attempt("ffi.GetRegisteredTypeKeys", NULL, 0);
  CHECK_OK(call_global("ffi.SystemLib", NULL, 0, &library));
  ATTEMPT("ffi.ModuleGetFunction", library, graph_text, no);
  for (int i = 0; i < COUNT(kSpare); ++i) {
    TVMFFIObjectHandle names;
    if (!in_child("listing", kSpare[i])) continue;
    if (TenonModuleListFunctions(library.v_obj, &names)) expect_memory_error();
    _exit(0);
  }
  TVMFFIAny values[] = {records, shared, deep, int_array};
  for (int i = 0; i < COUNT(values); ++i) {
    ATTEMPT("ffi.json.Stringify", values[i], none);
    ATTEMPT("ffi.ToJSONGraph", values[i], none);
    ATTEMPT("ffi.DeepCopy", values[i]);
    ATTEMPT("ffi.ReprPrint", values[i]);
    ATTEMPT("ffi.RecursiveHash", values[i]);
    ATTEMPT("ffi.StructuralHash", values[i], no, no);
    ATTEMPT("ffi.ContainerFindFirstNonCPUDevice", values[i]);
  }
  return 0;
}

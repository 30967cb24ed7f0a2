/* A program that knows nothing of being observed: `host SCENE...` plays each scene in turn. */
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../observe.h"

#define TENSOR TenonAnyDLTensor

static _Alignas(256) float data[16384] = {1, 2, 3, 4, 5, 6, 7, 8};

static DLTensor vector(int first, int64_t *count, int64_t *stride) {
  DLTensor tensor = TenonDLTensor(data, F32, 1, count);
  tensor.strides = stride, tensor.byte_offset = first * sizeof(float);
  return tensor;
}

static void scale(void) {
  int64_t count = 4, stride = -2;
  DLTensor x = vector(7, &count, &stride), y = vector(8, &count, NULL);
  CHECK_OK(RUN("scale", TENSOR(&x), TENSOR(&y), TenonAnyFloat(0.5)));
}

/* Each write is the next read, so the result is right only if the two still overlap. */
static void overlap(void) {
  int64_t count = 4;
  DLTensor x = vector(1, &count, NULL), y = vector(2, &count, NULL);
  CHECK_OK(RUN("scale", TENSOR(&x), TENSOR(&y), TenonAnyFloat(3)));
  CHECK_OK(RUN("misalignment", TENSOR(&y)));
}

static void values(void) {
  int64_t count = 2, stride = 3, none = 0;
  DLTensor view = vector(1, &count, &stride), bare = vector(0, &count, NULL);
  DLTensor empty = vector(0, &none, NULL), packed = vector(20, &count, NULL);
  packed.dtype = TenonDataType(kDLFloat4_e2m1fn, 4);
  TVMFFIObjectHandle tensor;
  CHECK_OK(TenonTensorWrap(&view, DLPACK_FLAG_BITMASK_READ_ONLY, NULL, NULL, &tensor));
  TVMFFIAny list, dict, array, map, shape, text = make_string("caf\xc3\xa9 \"x\"\n\x1b[2J");
  CHECK_OK(CALL(&list, "ffi.List", TenonAnyObject(tensor), TenonAnyNone(), text));
  CHECK_OK(CALL(&dict, "ffi.Dict", TenonAnyString("k"), list, TenonAnyInt(3), list));
  CHECK_OK(CALL(&array, "ffi.Array", dict, TenonAnyObject(tensor)));
  CHECK_OK(CALL(&map, "ffi.Map", TenonAnyFloat(0.1), TenonAnyBytes(BYTES("\xff"))));
  CHECK_OK(CALL(&shape, "ffi.Shape", TenonAnyInt(2), TenonAnyInt(3)));
  CHECK_OK(RUN("fingerprint", array, map, shape, TENSOR(&bare), TENSOR(&empty), TENSOR(&packed),
               TenonAnyString("not \xfe UTF-8"), TenonAnyBytes(BYTES("raw")), TenonAnyBool(1),
               TenonAnyInt(INT64_MIN), TenonAnyFloat(-0.0), TenonAnyFloat(-INFINITY),
               TenonAnyDataType(F32), TenonAnyDevice(view.device), TenonAnyPointer(NULL)));
  CHECK_OK(RUN("last", array));
  CHECK_OK(RUN("filled", TenonAnyFloat(NAN)));
}

PACKED(call_scale) { return scale(), 0; }

static void callback(void) {
  CHECK_OK(RUN("apply", TenonAnyObject(make_function(call_scale, NULL, NULL))));
}

static void odd_name(void) {
  const char *name = "../\"odd\"\n\xff";
  TVMFFIAny result;
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES(name), suspect("last"), 0));
  CHECK_OK(CALL(&result, name, TenonAnyInt(1)));
}

static void refuse(void) { CHECK_FAILS(RUN("refuse", TenonAnyNone()), "KeyError", "key"); }

static void nan_made(void) {
  if (RUN("reciprocal", TenonAnyFloat(0))) exit(TenonErrorPrint(stderr));
}

/* The output holds the infinities of the last run. */
static void nan_again(void) {
  int64_t count = 2;
  DLTensor x = vector(0, &count, NULL), y = vector(100, &count, NULL);
  data[100] = data[101] = INFINITY;
  CHECK_OK(RUN("scale", TENSOR(&x), TENSOR(&y), TenonAnyFloat(INFINITY)));
}

/* Goes on if a check fails it. A build with a small ERROR does not overflow. */
static void overflow(void) {
  int64_t count = 4;
  DLTensor x = vector(0, &count, NULL), y = vector(200, &count, NULL);
  RUN("scale", TENSOR(&x), TENSOR(&y), TenonAnyFloat(1e38));
}

static void overrun(void) {
  int64_t count = 64;
  DLTensor x = vector(0, &count, NULL);
  CHECK_OK(RUN("store", TENSOR(&x), TenonAnyInt(count)));
}

static void overread(void) {
  int64_t count = 64;
  DLTensor x = vector(0, &count, NULL);
  CHECK_OK(RUN("load", TENSOR(&x), TenonAnyInt(count)));
}

/* It leaves an argument to its default, and writes an input. */
static void declared(void) {
  int64_t count = 4;
  DLTensor x = vector(0, &count, NULL);
  CHECK_OK(RUN_DECLARED("store", "x: float32[n], i: int = 2", TENSOR(&x)));
}

static void truncate_trace(void) { CHECK(!truncate(getenv("TENON_TRACE"), 0)); }

static void rewrite_trace(void) {
  FILE *file = fopen(getenv("TENON_TRACE"), "w");
  CHECK(file && fputs("notes", file) >= 0 && !fclose(file));
}

static void crash(void) {
  int64_t count = 1;
  DLTensor x = vector(0, &count, NULL);
  data[0] = 13;
  RUN("crash_if", TENSOR(&x));
}

static void dangling(void) {
  int64_t count = 1;
  DLTensor x = TenonDLTensor((void *)4096, F32, 1, &count);
  CHECK_OK(RUN("last", TENSOR(&x), TenonAnyInt(1)));
}

/* Only the first page of this tensor is committed. */
static void reserved(void) {
  int64_t page = sysconf(_SC_PAGESIZE), count = page / sizeof(float) + 1;
  char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && !mprotect(pages, page, PROT_READ));
  DLTensor x = TenonDLTensor(pages, F32, 1, &count);
  CHECK_OK(RUN("last", TENSOR(&x), TenonAnyInt(1)));
}

PACKED(unmap) { return munmap(TenonAnyGetTensor(&args[0])->data, sizeof(float)); }

static void freed_by_the_call(void) {
  void *page = mmap(NULL, sizeof(float), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  DLTensor x = TenonDLTensor(page, F32, 0, NULL);
  CHECK_OK(RUN("apply", TenonAnyObject(make_function(unmap, NULL, NULL)), TENSOR(&x)));
}

static void large(void) {
  int64_t count = COUNT(data);
  DLTensor x = vector(0, &count, NULL);
  CHECK_OK(RUN("scale", TENSOR(&x), TENSOR(&x), TenonAnyFloat(2)));
}

static void *call_often(void *unused) {
  TVMFFIObjectHandle last = suspect("last");
  for (int i = 0; i < 10000; ++i) CHECK_OK(run_function(last, LIST(TVMFFIAny, TenonAnyInt(i))));
  return unused;
}

PACKED(call_on_threads) { return run_threads(4, call_often), 0; }

/* The outer call lasts while the file grows many times. */
static void threads(void) {
  CHECK_OK(RUN("apply", TenonAnyObject(make_function(call_on_threads, NULL, NULL))));
}

static void memory(void) {
  struct rusage before, after;
  for (int i = 0; i < 3; ++i) call_often(NULL);
  getrusage(RUSAGE_SELF, &before);
  for (int i = 0; i < 15; ++i) call_often(NULL);
  getrusage(RUSAGE_SELF, &after);
  printf("%ld\n", after.ru_maxrss - before.ru_maxrss);
}

static void child(void) {
  int status;
  if (!fork()) refuse(), exit(0);
  CHECK(wait(&status) > 0 && status == 0);
}

/* It ends as Python's forked workers do, with no exit handler. */
static void worker(void) {
  int status;
  if (!fork()) call_often(NULL), _exit(0);
  CHECK(wait(&status) > 0 && status == 0);
}

static void often(void) { call_often(NULL); }

/* Closes Tenon's descriptors, and uses their numbers for the file `own`. */
static void reuse_descriptors(void) {
  for (int file = 3; file < 32; ++file) close(file);
  for (int file = 3; file < 32; ++file) CHECK(open("own", O_WRONLY | O_CREAT, 0600) == file);
}

/* The child closes the descriptors that it inherited, and uses their numbers again. */
static void detached(void) {
  int status;
  if (!fork()) {
    for (int file = 3; file < 32; ++file) close(file);
    for (int file = 3; file < 32; ++file) CHECK(open("/dev/null", O_WRONLY) == file);
    refuse();
    for (int file = 3; file < 32; ++file) CHECK(write(file, "x", 1) == 1);
    exit(0);
  }
  CHECK(wait(&status) > 0 && status == 0);
}

static void spawn(void) {
  int status;
  if (!fork()) execl("/proc/self/exe", "host", "refuse", NULL), _exit(1);
  CHECK(wait(&status) > 0 && status == 0);
}

static void elsewhere(void) { CHECK(!chdir("/")); }

static int record(TVMFFIObjectHandle stream, void *tensors) {
  TVMFFIObjectHandle *pair = tensors;
  TVMFFIAny args[] = {TenonAnyObject(pair[0]), TenonAnyObject(pair[1]), TenonAnyFloat(2)}, result;
  return TenonStreamFill(stream, pair[0], &data[0], sizeof(float)) ||
         TenonStreamCall(stream, suspect("scale"), args, 3, &result) ||
         TenonStreamCopy(stream, pair[1], pair[0]);
}

static void graph(void) {
  int64_t count = 4;
  DLTensor prototype = vector(0, &count, NULL);
  TVMFFIObjectHandle stream, pair[2], captured;
  CHECK_OK(TenonStreamCreate(kDLCPU, 0, &stream));
  for (int i = 0; i < 2; ++i) CHECK_OK(TenonTensorEmpty(&prototype, &pair[i]));
  CHECK_OK(TenonGraphCapture(stream, record, pair, &captured));
  CHECK_OK(TenonGraphLaunch(captured, stream));
  CHECK_OK(TenonStreamSynchronize(stream));
}

#define SCENE(name) {#name, name}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*play)(void);
  } scenes[] = {
      SCENE(scale), SCENE(overlap), SCENE(values), SCENE(callback), SCENE(odd_name), SCENE(refuse),
      SCENE(crash), SCENE(dangling), SCENE(large), SCENE(threads), SCENE(memory), SCENE(child),
      SCENE(spawn), SCENE(graph), SCENE(nan_made), SCENE(reserved), SCENE(elsewhere),
      SCENE(detached), SCENE(freed_by_the_call), SCENE(nan_again), SCENE(overflow), SCENE(overrun),
      SCENE(overread), SCENE(declared), SCENE(truncate_trace), SCENE(rewrite_trace), SCENE(worker),
      SCENE(often), SCENE(reuse_descriptors),
  };
  for (int i = 1; i < argc; ++i) {
    int at = 0;
    while (strcmp(scenes[at].name, argv[i])) CHECK(++at < COUNT(scenes));
    scenes[at].play();
  }
  return 0;
}

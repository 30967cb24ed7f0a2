/* What a call or a launch on an Ascend stream adds to the bare ACL calls, over null_acl.c, which
 * TENON_ASCEND_LIBRARY names. Each time is CPU time, the best of many rounds, taken turn about.
 * Exits 1 if a row adds 50 ns or more. */
#include <dlfcn.h>
#include <elf.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>

#define MUST(call) ((call) ? (TenonErrorPrint(stderr), puts(#call " failed"), exit(1)) : (void)0)

enum { BATCH = 500, ROUNDS = 400, TARGET_NS = 50, EM_ASCEND = 0x1029 };
typedef enum { NUMBERS, TENSORS, GRAPH, KERNEL, ROWS } Row;
static const char *const NAMES[ROWS] = {"Call, 3 numbers", "Call, 3 tensors", "Graph launch",
                                        "Kernel launch"};

static int (*acl_launch)(void *, uint32_t, void *, void *, void *, size_t, void *, size_t);
static int (*acl_execute)(void *, void *);
static const long *acl_calls;
static TVMFFIObjectHandle stream, function, graph, kernel;
static TVMFFIAny args[ROWS][3];
static void *native;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int launch_nothing(void *on) { return acl_launch(NULL, 1, on, NULL, &on, 8, NULL, 0); }

/* A kernel library's function: it launches on the environment's stream. */
static int launcher(void *self, const TVMFFIAny *given, int32_t count, TVMFFIAny *result) {
  (void)self, (void)given, (void)count, (void)result;
  return launch_nothing(TVMFFIEnvGetStream(kDLAscend, 0));
}

/* Tenon lets go of what it held in the wait, so that is timed too. */
static void through_tenon(Row row) {
  TVMFFIAny result = TenonAnyNone();
  TenonLaunchConfig one = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  for (int i = 0; i < BATCH; i++) {
    MUST(row == KERNEL  ? TenonKernelLaunch(kernel, stream, &one, NULL, 0)
         : row == GRAPH ? TenonGraphLaunch(graph, stream)
                        : TenonStreamCall(stream, function, args[row], 3, &result));
  }
  MUST(TenonStreamSynchronize(stream));
}

static void bare(Row row) {
  TVMFFIAny result = TenonAnyNone();
  for (int i = 0; i < BATCH; i++) {
    MUST(row == KERNEL  ? launch_nothing(native)
         : row == GRAPH ? acl_execute(NULL, native)
                        : TVMFFIFunctionCall(function, args[row], 3, &result));
  }
}

static void set_up(void) {
  void *acl = dlopen(getenv("TENON_ASCEND_LIBRARY"), RTLD_NOW);
  MUST(!acl || !(acl_calls = dlsym(acl, "null_acl_calls")));
  acl_launch = dlsym(acl, "aclrtLaunchKernelWithHostArgs");
  acl_execute = dlsym(acl, "aclmdlRIExecuteAsync");
  MUST(TenonStreamCreate(kDLAscend, 0, &stream) || TenonStreamGetNative(stream, &native));
  MUST(TVMFFIFunctionCreate(NULL, launcher, NULL, &function));
  for (int i = 0; i < 3; i++) {
    DLTensor prototype = TenonDLTensor(NULL, TenonDataType(kDLFloat, 32), 1, (int64_t[]){64});
    TVMFFIObjectHandle tensor;
    prototype.device.device_type = kDLAscend;
    MUST(TenonTensorEmpty(&prototype, &tensor));
    args[NUMBERS][i] = TenonAnyInt(i);
    args[TENSORS][i] = TenonAnyObject(tensor);
  }
  TVMFFIAny result = TenonAnyNone();
  MUST(TenonGraphBegin(stream) || TenonStreamCall(stream, function, args[TENSORS], 3, &result));
  MUST(TenonGraphEnd(stream, &graph));
  Elf64_Ehdr elf = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    .e_machine = EM_ASCEND};
  TVMFFIObjectHandle image;
  MUST(TenonImageLoad(kDLAscend, 0, &elf, sizeof elf, &image));
  MUST(TenonImageGetKernel(image, "nothing", "", &kernel));
  MUST(TVMFFIEnvSetStream(kDLAscend, 0, native, NULL)); /* for the bare calls */
}

int main(void) {
  int misses = 0;
  set_up();
  puts("| Ascend, ns | Tenon | Bare | Added | ACL calls added |");
  puts("| --- | ---: | ---: | ---: | ---: |");
  for (Row row = 0; row < ROWS; row++) {
    double ours = INFINITY, theirs = INFINITY;
    long added_calls = 0;
    for (int round = 0; round < ROUNDS; round++) {
      long before = *acl_calls;
      double start = now();
      through_tenon(row);
      double middle = now();
      long between = *acl_calls;
      bare(row);
      theirs = fmin(theirs, (now() - middle) / BATCH);
      ours = fmin(ours, (middle - start) / BATCH);
      added_calls = (between - before) - (*acl_calls - between);
    }
    misses += ours - theirs >= TARGET_NS;
    printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", NAMES[row], ours, theirs, ours - theirs,
           (double)added_calls / BATCH);
  }
  return misses != 0;
}

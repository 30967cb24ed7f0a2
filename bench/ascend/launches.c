/* What a call or a launch on an Ascend stream adds to the bare ACL calls, over null_acl.c, which
 * TENON_ASCEND_LIBRARY names. Each time is CPU time, the best of many rounds, taken turn about.
 * Exits 1 if a row adds 50 ns or more. */
#include <dlfcn.h>
#include <elf.h>
#include <math.h>

#include "../harness.h"
#include "../timing.h"

enum { BATCH = 500, ROUNDS = 400, TARGET_NS = 50, EM_ASCEND = 0x1029 };
typedef enum { NUMBERS, TENSORS, GRAPH, KERNEL, ROWS } Row;
static const char *const NAMES[ROWS] = {"Call, 3 numbers", "Call, 3 tensors", "Graph launch",
                                        "Kernel launch"};

static int (*acl_launch)(void *, uint32_t, void *, void *, void *, size_t, void *, size_t);
static int (*acl_execute)(void *, void *);
static const long *acl_calls;
static TVMFFIObjectHandle stream, function, graph, kernel;
static TVMFFIAny arguments[ROWS][3];
static void *native;

static int launch_nothing(void *on) { return acl_launch(NULL, 1, on, NULL, &on, 8, NULL, 0); }

/* A kernel library's function: it launches on the environment's stream. */
PACKED_FUNCTION(launcher) { return launch_nothing(TVMFFIEnvGetStream(kDLAscend, 0)); }

/* Tenon releases what it held in the wait, so that is timed too. */
static void through_tenon(Row row) {
  TVMFFIAny result = TenonAnyNone();
  TenonLaunchConfig one = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  for (int i = 0; i < BATCH; i++) {
    if (row == KERNEL) {
      MUST(TenonKernelLaunch(kernel, stream, &one, NULL, 0));
    } else if (row == GRAPH) {
      MUST(TenonGraphLaunch(graph, stream));
    } else {
      MUST(TenonStreamCall(stream, function, arguments[row], 3, &result));
    }
  }
  MUST(TenonStreamSynchronize(stream));
}

static void bare(Row row) {
  TVMFFIAny result = TenonAnyNone();
  for (int i = 0; i < BATCH; i++) {
    if (row == KERNEL) {
      MUST(launch_nothing(native));
    } else if (row == GRAPH) {
      MUST(acl_execute(NULL, native));
    } else {
      MUST(TVMFFIFunctionCall(function, arguments[row], 3, &result));
    }
  }
}

static void set_up(void) {
  void *acl = dlopen(getenv("TENON_ASCEND_LIBRARY"), RTLD_NOW);
  MUST(!acl);
  acl_calls = dlsym(acl, "null_acl_calls");
  MUST(!acl_calls);
  acl_launch = dlsym(acl, "aclrtLaunchKernelWithHostArgs");
  acl_execute = dlsym(acl, "aclmdlRIExecuteAsync");
  MUST(TenonStreamCreate(kDLAscend, 0, &stream));
  MUST(TenonStreamGetNative(stream, &native));
  MUST(TVMFFIFunctionCreate(NULL, launcher, NULL, &function));
  for (int i = 0; i < 3; i++) {
    DLTensor prototype = TenonDLTensor(NULL, TenonDataType(kDLFloat, 32), 1, (int64_t[]){64});
    TVMFFIObjectHandle tensor;
    prototype.device.device_type = kDLAscend;
    MUST(TenonTensorEmpty(&prototype, &tensor));
    arguments[NUMBERS][i] = TenonAnyInt(i);
    arguments[TENSORS][i] = TenonAnyObject(tensor);
  }
  TVMFFIAny result = TenonAnyNone();
  MUST(TenonGraphBegin(stream));
  MUST(TenonStreamCall(stream, function, arguments[TENSORS], 3, &result));
  MUST(TenonGraphEnd(stream, &graph));
  Elf64_Ehdr elf = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    .e_machine = EM_ASCEND};
  TVMFFIObjectHandle image;
  MUST(TenonImageLoad(kDLAscend, 0, &elf, sizeof elf, &image));
  MUST(TenonImageGetKernel(image, "nothing", "", &kernel));
  MUST(TVMFFIEnvSetStream(kDLAscend, 0, native, NULL)); /* for the bare calls */
}

int main(void) {
  set_up();
  puts("| Ascend, ns | Tenon | Bare | Added | ACL calls added |");
  puts("| --- | ---: | ---: | ---: | ---: |");
  for (Row row = 0; row < ROWS; row++) {
    double ours = INFINITY, theirs = INFINITY;
    long added_calls = 0;
    for (int round = 0; round < ROUNDS; round++) {
      long before = *acl_calls;
      double start = cpu_ns();
      through_tenon(row);
      double middle = cpu_ns();
      long between = *acl_calls;
      bare(row);
      theirs = least(theirs, (cpu_ns() - middle) / BATCH);
      ours = least(ours, (middle - start) / BATCH);
      added_calls = (between - before) - (*acl_calls - between);
    }
    if (ours - theirs >= TARGET_NS) misses++;
    printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", NAMES[row], ours, theirs, ours - theirs,
           (double)added_calls / BATCH);
  }
  return misses != 0;
}

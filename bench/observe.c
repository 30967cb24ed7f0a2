/* What observing costs: the time that a log or a trace adds to a call, the time to summarize a
 * trace, and the speed of the NaN and bounds checks.
 * Usage: observe FOLDER, where the files are written.
 *
 * Each time is the thread's CPU time, which counts the kernel's work for the files, and is the best
 * of several rounds. A missed target gives status 1. */
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness.h"
#include "timing.h"

enum { ROUNDS = 15 };
static TVMFFIObjectHandle kernel;

/* The arguments of the calls that are recorded. Nothing reads their data. */
static TVMFFIAny three_tensors[3];

PACKED_FUNCTION(nothing) { return 0; }

/* Nanoseconds a call with `setting` on. A round is long enough for many batches of a trace. */
static double time_calls(const char *setting, TVMFFIAny *args, int32_t count, int calls) {
  TVMFFIObjectHandle region;
  TVMFFIAny result = TenonAnyNone();
  double best = INFINITY;
  MUST(TenonObserveBegin(&setting, 1, &region));
  for (int round = 0; round < ROUNDS; ++round) {
    double start = cpu_ns();
    for (int i = 0; i < calls; ++i) MUST(TVMFFIFunctionCall(kernel, args, count, &result));
    best = least(best, (cpu_ns() - start) / calls);
  }
  TVMFFIObjectDecRef(region);
  unlink("observe.out");
  return best;
}

static void time_recording(void) {
  puts("| Call | Nothing on, ns | A trace adds (target: under 400) | A log adds |");
  puts("| --- | --- | --- | --- |");
  for (int count = 0; count <= 3; count += 3) {
    double off = time_calls("trace=", three_tensors, count, 50000);
    double trace = time_calls("trace=observe.out", three_tensors, count, 50000) - off;
    double log = time_calls("log=observe.out", three_tensors, count, 2000) - off;
    printf("| %d tensors | %.1f | %.0f%s | %.0f |\n", count, off, trace, verdict(trace < 400), log);
  }
}

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void time_summary(void) {
  TVMFFIAny path = TenonAnyString("observe.out");
  TVMFFIAny result = TenonAnyNone();
  TVMFFIByteArray name = TenonByteArray("tenon.TraceSummary");
  TVMFFIObjectHandle region, summarize;
  MUST(TenonObserveBegin((const char *[]){"trace=observe.out"}, 1, &region));
  for (int i = 0; i < 1000000; ++i) MUST(TVMFFIFunctionCall(kernel, three_tensors, 3, &result));
  TVMFFIObjectDecRef(region);
  MUST(TVMFFIFunctionGetGlobal(&name, &summarize));
  long peak = peak_kib();
  double start = cpu_ns();
  MUST(TVMFFIFunctionCall(summarize, &path, 1, &result));
  double seconds = (cpu_ns() - start) / 1e9;
  unlink("observe.out");
  puts("\n| Trace | Summary, s (target: under 2) | Memory added, KiB |\n| --- | --- | --- |");
  printf("| A million calls | %.2f%s | %ld |\n", seconds, verdict(seconds < 2), peak_kib() - peak);
}

/* The call writes nothing, so nothing is copied back. */
static void time_bounds(int64_t bytes) {
  char *data = calloc(bytes, 1);
  DLTensor x = TenonDLTensor(data, TenonDataType(kDLFloat, 32), 1, (int64_t[]){bytes / 4});
  TVMFFIAny arg = TenonAnyDLTensor(&x);
  double added = time_calls("check=bounds", &arg, 1, 1 + (1 << 20) / (bytes + 16384));
  printf("| %lld KiB | %.0f |\n", (long long)bytes >> 10, added / 1e3);
  free(data);
}

static void time_scan(const char *name, DLDataType dtype, int64_t bytes) {
  char *from = aligned_alloc(4096, bytes);
  char *volatile to = aligned_alloc(4096, bytes);
  int calls = 1 + (32 << 20) / bytes;
  memset(from, 1, bytes);
  memset(to, 1, bytes);
  DLTensor x = TenonDLTensor(from, dtype, 1, (int64_t[]){bytes * 8 / dtype.bits});
  TVMFFIAny arg = TenonAnyDLTensor(&x);
  /* A call scans its argument before and after. */
  double scan = time_calls("check=nan", &arg, 1, calls) / 2;
  double copy = INFINITY;
  for (int round = 0; round < ROUNDS; ++round) {
    double start = cpu_ns();
    for (int i = 0; i < calls; ++i) memcpy(to, from, bytes);
    copy = least(copy, (cpu_ns() - start) / calls);
  }
  printf("| %s, %lld KiB | %.1f | %.1f | %.2f%s |\n", name, (long long)bytes >> 10, bytes / scan,
         bytes / copy, copy / scan, verdict(copy / scan >= 0.5));
  free(from);
  free(to);
}

int main(int argc, char **argv) {
  if (argc != 2 || chdir(argv[1])) {
    fprintf(stderr, "usage: %s FOLDER\n", argv[0]);
    return 2;
  }
  TVMFFIByteArray name = TenonByteArray("ffi.SystemLib");
  TVMFFIObjectHandle system_library;
  TVMFFIAny module = TenonAnyNone();
  MUST(TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_rms_norm", (void *)nothing));
  MUST(TVMFFIFunctionGetGlobal(&name, &system_library));
  MUST(TVMFFIFunctionCall(system_library, NULL, 0, &module));
  MUST(TenonModuleGetFunction(module.v_obj, "rms_norm", &kernel));
  static float data[1];
  DLTensor x = TenonDLTensor(data, TenonDataType(kDLFloat, 32), 2, (int64_t[]){128, 4096});
  for (int i = 0; i < 3; i++) three_tensors[i] = TenonAnyDLTensor(&x);
  time_recording();
  time_summary();

  puts("\n| Tensor | The bounds check adds, us |\n| --- | --- |");
  for (int64_t bytes = 4 << 10; bytes <= 16 << 20; bytes *= 64) time_bounds(bytes);

  puts("\n| Tensor | NaN scan, GB/s | memcpy, GB/s | Ratio (target: 0.5 or more) |");
  puts("| --- | --- | --- | --- |");
  for (int64_t bytes = 256 << 10; bytes <= 64 << 20; bytes *= 256) {
    time_scan("float64", TenonDataType(kDLFloat, 64), bytes);
    time_scan("float32", TenonDataType(kDLFloat, 32), bytes);
    time_scan("bfloat16", TenonDataType(kDLBfloat, 16), bytes);
    time_scan("float8_e4m3fn", TenonDataType(kDLFloat8_e4m3fn, 8), bytes);
  }
  return misses > 0;
}

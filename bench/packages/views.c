/* What making and releasing a view costs from C. Each time is the thread's CPU time, and the best
 * of several rounds. A missed target gives status 1. */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>

enum { ROUNDS = 15, CALLS = 100000, TARGET_NS = 50 };
static TVMFFIObjectHandle x;

static int slice(TVMFFIObjectHandle *view) { return TenonTensorSlice(x, 1, 2, 6, 1, view); }
static int select_one(TVMFFIObjectHandle *view) { return TenonTensorSelect(x, 0, 3, view); }
static int permute(TVMFFIObjectHandle *view) {
  return TenonTensorPermute(x, (int64_t[]){2, 0, 1}, 3, view);
}
static int reshape(TVMFFIObjectHandle *view) {
  return TenonTensorReshape(x, (int64_t[]){-1, 64}, 2, view);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int is_met(const char *name, int (*make)(TVMFFIObjectHandle *)) {
  double best = 1e30;
  for (int round = 0; round < ROUNDS; ++round) {
    double start = now();
    for (int call = 0; call < CALLS; ++call) {
      TVMFFIObjectHandle view;
      if (make(&view)) TenonErrorPrint(stderr), exit(1);
      TVMFFIObjectDecRef(view);
    }
    double each = (now() - start) / CALLS;
    if (each < best) best = each;
  }
  printf("| %s | %.0f%s |\n", name, best, best < TARGET_NS ? "" : ", missed");
  return best < TARGET_NS;
}

int main(void) {
  DLTensor prototype = TenonDLTensor(NULL, TenonDataType(kDLFloat, 32), 3, (int64_t[]){4, 8, 64});
  if (TenonTensorEmpty(&prototype, &x)) TenonErrorPrint(stderr), exit(1);
  printf("| A view of three axes, and its release | ns (target: under %d) |\n", TARGET_NS);
  puts("| --- | --- |");
  int met = is_met("Slice", slice);
  met &= is_met("Select", select_one);
  met &= is_met("Permute", permute);
  met &= is_met("Reshape", reshape);
  return !met;
}

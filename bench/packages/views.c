/* What making and releasing a view costs from C. Each time is the thread's CPU time, and the best
 * of several rounds. A missed target gives status 1. */
#include <math.h>

#include "../harness.h"
#include "../timing.h"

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

static void time_view(const char *name, int (*make)(TVMFFIObjectHandle *)) {
  double best = INFINITY;
  for (int round = 0; round < ROUNDS; ++round) {
    double start = cpu_ns();
    for (int call = 0; call < CALLS; ++call) {
      TVMFFIObjectHandle view;
      MUST(make(&view));
      TVMFFIObjectDecRef(view);
    }
    best = least(best, (cpu_ns() - start) / CALLS);
  }
  printf("| %s | %.0f%s |\n", name, best, best < TARGET_NS ? "" : ", missed");
  if (best >= TARGET_NS) misses++;
}

int main(void) {
  DLTensor prototype = TenonDLTensor(NULL, TenonDataType(kDLFloat, 32), 3, (int64_t[]){4, 8, 64});
  MUST(TenonTensorEmpty(&prototype, &x));
  printf("| A view of three axes, and its release | ns (target: under %d) |\n", TARGET_NS);
  puts("| --- | --- |");
  time_view("Slice", slice);
  time_view("Select", select_one);
  time_view("Permute", permute);
  time_view("Reshape", reshape);
  return misses != 0;
}

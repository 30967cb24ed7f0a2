/* Preloaded in a rehearsal: gives the simulator a body for each kernel of kernels.cu, so that the
 * programs of the check need know nothing of it. */
#include <stdlib.h>

#include "sim.h"

enum { ILLEGAL_ADDRESS = 700 };

#define ARG(type, index) (*(type *)launch->args[index])

static int add(const SimLaunch *launch) {
  int n = ARG(int, 1);
  int threads = launch->grid[0] * launch->block[0];
  float *x = launch->memory(ARG(void *, 0), n * sizeof *x);
  for (int i = 0; x && i < n && i < threads; i++) x[i] += ARG(float, 2);
  return 0;
}

static int reverse(const SimLaunch *launch) {
  int n = ARG(int, 1);
  float *x = launch->memory(ARG(void *, 0), n * sizeof *x);
  if (!x || launch->shared_bytes < n * sizeof *x) return ILLEGAL_ADDRESS;
  for (int i = 0; i < n / 2; i++) {
    float first = x[i];
    x[i] = x[n - 1 - i];
    x[n - 1 - i] = first;
  }
  return 0;
}

static int write_at(const SimLaunch *launch) {
  int *target = ARG(void *, 0) ? launch->memory(ARG(void *, 0), sizeof *target) : NULL;
  if (!target) return ILLEGAL_ADDRESS;
  *target = 1;
  return 0;
}

static int nothing(const SimLaunch *launch) {
  (void)launch;
  return 0;
}

__attribute__((constructor)) static void define_kernels(void) {
  const Sim *sim = sim_open(getenv("TENON_CUDA_LIBRARY"));
  if (!sim) abort();
  sim->define_kernel("add", "pif", add);
  sim->define_kernel("add_slowly", "pifl", add); /* all simulated work is late */
  sim->define_kernel("reverse", "pi", reverse);
  sim->define_kernel("write_at", "l", write_at);
  sim->define_kernel("nothing", "", nothing);
}

/* Linked into examples/devices, so that a simulator can run its kernel. */
#include "../device.h"

__attribute__((constructor)) static void define_kernel(void) {
  sim = sim_open(getenv("TENON_CUDA_LIBRARY"));
  if (sim) sim->define_kernel("axpy", "ppfi", simulated_axpy);
}

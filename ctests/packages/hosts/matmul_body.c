/* Linked into examples/tilelang/host.c: a body for its kernel where the GPU is simulated. It
 * reaches its inputs only through the tensor maps. */
#include <stdlib.h>

#include "sim.h"

static float from_float16(uint16_t bits) {
  int exponent = bits >> 10 & 31;
  return exponent ? (float)((1024 + (bits & 1023)) << exponent) / (1 << 25) : 0;
}

static int matmul(const SimLaunch *launch) {
  const SimTensorMap *a_map = launch->args[0], *b_map = launch->args[1];
  size_t size = a_map->sizes[1];
  const uint16_t *a = launch->memory(a_map->address, size * a_map->strides[0]);
  const uint16_t *b = launch->memory(b_map->address, size * b_map->strides[0]);
  float *c = launch->memory(*(void **)launch->args[2], size * size * sizeof *c);
  /* Three stages of two tiles, on a grid of tiles. */
  if (!a || !b || !c || launch->shared_bytes < 3 * 2 * 128 * 64 * 2) return 719;
  if (launch->grid[0] * 128 != size || launch->grid[1] * 128 != size) return 719;
  for (size_t at = 0; at < size * size; ++at) {
    c[at] = 0;
    for (size_t k = 0; k < size; ++k) {
      c[at] += from_float16(a[at / size * a_map->strides[0] / 2 + k]) *
               from_float16(b[k * b_map->strides[0] / 2 + at % size]);
    }
  }
  return 0;
}

__attribute__((constructor)) static void define_body(void) {
  const Sim *sim = sim_open(getenv("TENON_CUDA_LIBRARY"));
  if (sim) sim->define_kernel("matmul_kernel", "ttp", matmul);
}

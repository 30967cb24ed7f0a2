// The kernels of the GPU check. The check builds a cubin of this file with the machine's own nvcc.
// kernels.ptx is made from it, with no toolkit, by
//
//   clang++ --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -O2 \
//     -Xclang -target-feature -Xclang +ptx70 -S kernels.cu -o kernels.ptx
//
// kernel_bodies.c gives each a body for the simulator.
#ifdef __clang__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#endif

extern "C" __global__ void add(float *x, int n, float value) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += value;
}

// Adds after a delay, so that a consumer which does not wait reads the old numbers.
extern "C" __global__ void add_slowly(float *x, int n, float value, long long nanoseconds) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  } while (now - start < nanoseconds);
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += value;
}

// One block, with room for all of x in its dynamic shared memory.
extern "C" __global__ void reverse(float *x, int n) {
  extern __shared__ float copy[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) copy[i] = x[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = copy[n - 1 - i];
}

extern "C" __global__ void write_at(long long address) { *(volatile int *)address = 1; }

extern "C" __global__ void nothing() {}

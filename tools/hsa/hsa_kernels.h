/* How a test gives a kernel a body on the HSA stand-in. Needs no vendor header; link with -ldl. */
#ifndef TENON_HSA_KERNELS_H
#define TENON_HSA_KERNELS_H

#include "sim.h"

/* As Sim's `define_kernel`, with the letters p, b, h, i, f, l and d. A body runs on a queue's
 * thread, and a status from it ends the process, as a fault does on an AMD card. */
typedef void HsaDefineKernel(const char *name, const char *signature, SimKernel body);

/* Does nothing, and gives false, unless the stand-in is loaded. */
static inline bool hsa_define_kernel(const char *name, const char *signature, SimKernel body) {
  HsaDefineKernel *define = (HsaDefineKernel *)dlsym(RTLD_DEFAULT, "tenon_hsa_define_kernel");
  if (define) define(name, signature, body);
  return define != NULL;
}

#endif

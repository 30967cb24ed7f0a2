/* Writes a hsaco with the probe's one kernel to standard output. */
#include "hip_compile.h"

int main(void) {
  size_t size;
  void *code = hip_compile("extern \"C\" __global__ void nothing() {}", "gfx942", &size);
  return !code || fwrite(code, 1, size, stdout) != size;
}

/* Preloaded, it gives the simulator a body for the kernel in examples/devices/axpy.ptx. */
#include "../../device/example/define_kernel.c"

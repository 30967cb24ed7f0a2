#include <tenon/tenon.h>

TENON_KERNEL(scale) { return 0; }
TENON_SIGNATURE(scael, "inout x: float32[...]");

#include <tenon/tenon.hpp>

TENON_SIGNATURE(copy, "x: float32[n], out y: float32[n]");
TENON_EXPORT(copy, [](const float *, float *, int64_t) {});

// All of Tenon's C interface. It compiles as C99 or later and as C++, before or after TVM FFI's and
// DLPack's own headers.
#ifndef TENON_TENON_H_
#define TENON_TENON_H_

#include "api.h"
#include "c_api.h"
#include "device.h"
#include "dlpack.h"
#include "env.h"
#include "errors.h"
#include "kernel.h"
#include "values.h"

#endif  // TENON_TENON_H_

// Generated from the Rust source by scripts/headers. Do not edit.
// Tenon's own functions for devices: memory, streams, events, graphs and kernel launch.
// Each function that returns `int` gives 0, or -1 with an error raised on this thread. Each handle
// that one gives is a new reference, which `TVMFFIObjectDecRef` releases.
#ifndef TENON_DEVICE_H_
#define TENON_DEVICE_H_

#include "env.h"

#ifdef __cplusplus
extern "C" {
#endif



#ifdef __cplusplus
}
#endif

#endif  // TENON_DEVICE_H_

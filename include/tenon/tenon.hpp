// All of Tenon's C++17 interface: owning handles, `f(x, y)` calls, exceptions and `TENON_EXPORT`.
// It is all inline, over the C functions, so it puts no C++ ABI between a host and a kernel.
#ifndef TENON_TENON_HPP_
#define TENON_TENON_HPP_

// First, since it checks the language's version.
#include "values.hpp"

#include "containers.hpp"
#include "convert.hpp"
#include "device.hpp"
#include "dtype.hpp"
#include "function.hpp"
#include "launch.hpp"
#include "stream.hpp"
#include "tensor.hpp"
#include "weights.hpp"

#endif  // TENON_TENON_HPP_

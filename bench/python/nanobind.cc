// The rows of compare.py as one would bind them with nanobind, which keeps the interpreter lock.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace nb = nanobind;
using A = const nb::ndarray<> &;

NB_MODULE(with_nanobind, module) {
  module.def("take_0", [] {});
  module.def("take_3_ints", [](int64_t, int64_t, int64_t) {});
  module.def("take_3", [](A, A, A) {});
  module.def("take_12", [](A, A, A, A, A, A, A, A, int64_t, int64_t, double, double) {});
}

// `flip LIBRARY FORMAT [RUNTIME]`: runs what export_flip.py made on the default device, at once and
// from a graph. FORMAT is that of its GPU code, and RUNTIME a library to load half way.
#include <tenon/tenon.hpp>

#include "check.h"
#include "hsa_kernels.h"

using tenon::Tensor;

// TVM orders a kernel's parameters by kind and then by name.
template <bool is_first> int body(const SimLaunch *launch) {
  void **args = launch->args;
  int n = *(int *)args[is_first ? 4 : 3], threads = launch->grid[0] * launch->block[0];
  auto *scaled = static_cast<float *>(launch->memory(*(void **)args[0], n * sizeof(float)));
  auto *other = static_cast<float *>(launch->memory(*(void **)args[1], n * sizeof(float)));
  for (int i = 0; scaled && other && i < n && i < threads; ++i) {
    if (is_first) scaled[i] = other[i] * *(float *)args[2];
    else other[i] = scaled[n - 1 - i] + 1;
  }
  return 0;
}

int main(int argc, char **argv) {
  CHECK(argc >= 3);
  const Sim *sim = sim_open(getenv(getenv("TENON_HIP_LIBRARY") ? "TENON_HIP_LIBRARY"
                                                               : "TENON_CUDA_LIBRARY"));
  auto define = [&](const char *name, const char *signature, SimKernel body) {
    if (sim) sim->define_kernel(name, signature, body);
    else hsa_define_kernel(name, signature, body);
  };
  define("flip_kernel", "ppfii", body<true>);
  define("flip_kernel_1", "ppii", body<false>);

  auto code = tenon::Function::global("tenon.LibraryDeviceCode")(argv[1]).as<tenon::Array>();
  CHECK((code.size() ? code[0].as<tenon::Map>()["format"].as<std::string>() : "none") == argv[2]);

  DLDevice device = tenon::default_device();
  tenon::Function flip = tenon::Module::load(argv[1])["flip"];
  auto stream = tenon::Stream::create(device);
  const int n = 1000;
  Tensor host = Tensor::empty({n}, tenon::dtype_of<float>());
  Tensor x = Tensor::empty({n}, host->dtype, device), y = Tensor::empty({n}, host->dtype, device);
  for (int i = 0; i < n; ++i) host.data<float>()[i] = i;
  stream.copy(host, x), stream.synchronize();
  auto check_result = [&](float a) {
    stream.copy(y, host), stream.synchronize();
    for (int i = 0; i < n; ++i) CHECK(host.data<float>()[i] == (n - 1 - i) * a + 1);
  };

  stream.call(flip, x, y, 0.5);
  check_result(0.5);
  if (argc > 3) tenon::Module::load(argv[3]);
  tenon::Capture capture(stream);
  stream.call(flip, x, y, 3.0);
  capture.end().launch(stream);
  check_result(3);
}

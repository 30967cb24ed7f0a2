// `scale LIBRARY`: calls the manual's CUDA kernel on each simulated device, and from a graph.
#include <tenon/tenon.hpp>

#include "check.h"
#include "sim.h"
#include "wrapper/throws.h"

static int multiply(const SimLaunch *launch) {
  int64_t threads = launch->grid[0] * launch->block[0];
  int64_t count = std::min(*(int64_t *)launch->args[1], threads);
  auto *x = static_cast<float *>(launch->memory(*(void **)launch->args[0], count * sizeof(float)));
  for (int i = 0; x && i < count; ++i) x[i] *= *(float *)launch->args[2];
  return 0;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  sim_open(getenv("TENON_CUDA_LIBRARY"))->define_kernel("_Z8multiplyPflf", "plf", multiply);
  tenon::Function scale = tenon::Module::load(argv[1])["scale"];
  for (int id : {1, 0}) {
    auto stream = tenon::Stream::create({kDLCUDA, id});
    auto host = tenon::Tensor::empty({2, 300}, tenon::dtype_of<float>());
    auto x = stream.empty({2, 300}, host->dtype);
    stream.fill(x, 1.0f);
    stream.call(scale, x.select(0, 1), 2.0);
    tenon::Capture capture(stream);
    stream.call(scale, x, 3.0);
    capture.end().launch(stream);
    stream.copy(x, host);
    stream.synchronize();
    CHECK(host.data<float>()[299] == 3 && host.data<float>()[599] == 6);
    CHECK_THROWS(stream.call(scale, x.slice(1, 0, 8), 2.0), "ValueError", "contiguous");
  }
}

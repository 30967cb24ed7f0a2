// `set_if LIBRARY`: calls an exported kernel that takes a bool, on each simulated CUDA device.
#include <tenon/tenon.hpp>

#include "check.h"
#include "sim.h"

static int set_if(const SimLaunch *launch) {
  auto *x = static_cast<float *>(launch->memory(*(void **)launch->args[0], 64 * sizeof(float)));
  if (x && *(uint8_t *)launch->args[1]) std::fill_n(x, launch->block[0], 7.0f);
  return 0;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  // The image says how wide the bool is.
  sim_open(getenv("TENON_CUDA_LIBRARY"))->define_kernel("set_if_kernel", "p", set_if);
  tenon::Function function = tenon::Module::load(argv[1])["set_if"];
  for (int id : {1, 0}) {
    auto stream = tenon::Stream::create({kDLCUDA, id});
    auto x = tenon::Tensor::empty({64}, tenon::dtype_of<float>());
    x.data<float>()[63] = 0;
    for (bool wanted : {false, true}) {
      stream.call_staged(function, x, wanted);
      CHECK(x.data<float>()[63] == (wanted ? 7 : 0));
    }
  }
}

// `takeover before|after RUNTIME matmul.so`: TileLang's runtime wins whenever it is loaded.
// It has no GPU to run it on, and so fails without the simulator seeing a launch.
#include <tenon/tenon.hpp>

#include "check.h"
#include "sim.h"
#include "wrapper/throws.h"

int main(int argc, char **argv) {
  CHECK(argc == 4);
  const Sim *sim = sim_open(getenv("TENON_CUDA_LIBRARY"));
  sim->define_kernel("matmul_kernel", "ttp", [](const SimLaunch *) { return 0; });
  bool is_before = !strcmp(argv[1], "before");
  auto half = tenon::Tensor::empty({256, 256}, {kDLFloat, 16, 1}, {kDLCUDA, 0});
  auto single = tenon::Tensor::empty({256, 256}, {kDLFloat, 32, 1}, {kDLCUDA, 0});

  if (is_before) tenon::Module::load(argv[2]);
  tenon::Function matmul = tenon::Module::load(argv[3])["matmul"];
  if (!is_before) matmul(half, half, single), tenon::Module::load(argv[2]);
  CHECK_THROWS(matmul(half, half, single), nullptr, "CUDA");
  sim->drain();
  CHECK(sim->counters().launches == !is_before);
}

// Events, stream-ordered memory and memory sizes in device.hpp, on the CPU.
#include <tenon/device.hpp>

#include "check.h"
#include "throws.h"

static void a_fill_converts_its_number(const tenon::Stream &stream) {
  float single = 0;
  int8_t small = 0;
  tenon::bfloat16 brain(0);
  auto singles = tenon::Tensor::wrap(&single, {1});
  auto smalls = tenon::Tensor::wrap(&small, {1});
  auto brains = tenon::Tensor::wrap(&brain, {1});
  stream.fill(singles, 1);
  stream.fill(smalls, -128.0);
  stream.fill(brains, 3);
  CHECK(single == 1 && small == -128 && brain == 3.f);
  stream.fill(singles, 2u);
  stream.fill(brains, uint16_t{0x3F80});
  CHECK(single == 2 && brain == 1.f);
  CHECK_THROWS(stream.fill(smalls, 128), "ValueError", "int8 cannot hold 128");
  CHECK_THROWS(stream.fill(smalls, 0.5), "ValueError", "cannot hold 0.5");
  CHECK_THROWS(stream.fill(brains, tenon::float16(1)), "TypeError", "bfloat16 with a float16");
  CHECK(stream.download(stream.upload(singles)).data<float>()[0] == 2);
}

int main() {
  DLDevice cpu = {kDLCPU, 0};
  auto stream = tenon::Stream::create(cpu, -1), side = tenon::Stream::create(cpu);
  auto start = tenon::Event::create(cpu), end = tenon::Event::create(cpu);
  CHECK(start.is_done() && stream.is_idle() && stream.device().device_type == kDLCPU);
  CHECK(tenon::Stream::wrap(cpu, side.native()).native() == side.native());
  CHECK_THROWS(start.elapsed(end), "ValueError", "never recorded");

  auto x = stream.empty({2, 3}, tenon::dtype_of<float>());
  stream.record(start);
  stream.fill(x, 1.f);
  stream.record(end);
  end.synchronize();
  CHECK(start.elapsed(end) > 0 && side.claim(x).data<float>()[5] == 1);

  a_fill_converts_its_number(stream);

  tenon::Capture capture(stream);
  stream.record(start);
  side.wait(start);
  side.fill(x, 2.f);
  side.record(end);
  stream.wait(end);
  tenon::Graph graph = capture.end();
  CHECK(x.data<float>()[5] == 1 && !graph.native() && start.native());
  tenon::Capture(stream, graph).end().launch(stream);
  graph.launch(stream);
  CHECK(x.data<float>()[5] == 2);

  tenon::MemoryInfo memory = tenon::memory_info(cpu);
  CHECK(memory.free > 0 && memory.total > memory.free && memory.cached == 0);
  CHECK(tenon::enable_peer_access(cpu, 0));
  CHECK_THROWS(tenon::set_cache_limit(cpu, -1), "ValueError", "negative");
  tenon::release_cache(cpu);
  return 0;
}

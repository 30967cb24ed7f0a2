// Events, stream-ordered memory and memory sizes in device.hpp, on the CPU.
#include <tenon/device.hpp>

#include "check.h"
#include "throws.h"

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
  CHECK_THROWS(stream.fill(x, 1.0), "ValueError", "8 bytes");

  tenon::Capture capture(stream);
  stream.record(start);
  side.wait(start);
  side.fill(x, 2.f);
  side.record(end);
  stream.wait(end);
  tenon::Graph graph = capture.end();
  CHECK(x.data<float>()[5] == 1);
  graph.launch(stream);
  CHECK(x.data<float>()[5] == 2);

  tenon::MemoryInfo memory = tenon::memory_info(cpu);
  CHECK(memory.free > 0 && memory.total > memory.free && memory.cached == 0);
  CHECK(tenon::enable_peer_access(cpu, 0));
  CHECK_THROWS(tenon::set_cache_limit(cpu, -1), "ValueError", "negative");
  tenon::release_cache(cpu);
  return 0;
}

// `flashinfer LIBRARY`: appends tokens to a paged cache with FlashInfer's `page` module, on each
// CUDA device. If those are simulated, a host function stands in for the kernel.
#include <numeric>
#include <tenon/tenon.hpp>

#include "check.h"
#include "sim.h"
#include "wrapper/throws.h"

using tenon::Stream;
using tenon::Tensor;

constexpr int PAGES = 4, PAGE_SIZE = 2, HEADS = 2, WIDTH = 64, TOKENS = 3;
constexpr DLDataType FLOAT16 = {kDLFloat, 16, 1};

// The start of the struct that the kernel takes first. Strides count elements.
struct Cache {
  uint32_t division[4], page_size, heads, width, batch, key_strides[3], value_strides[3];
  uint16_t *keys, *values;
  int32_t *pages, *first_page;
};

static int append(const SimLaunch *launch) {
  auto cache = *(Cache *)launch->args[0];
  auto pointer = [&](int at) { return *(uint16_t **)launch->args[at]; };
  auto size = [&](int at) { return *(size_t *)launch->args[at]; };
  auto read = [&](void *ints, int at) { return *(int *)launch->memory((int *)ints + at, 4); };
  auto copy_row = [&](uint16_t *to, const uint16_t *from) {
    memcpy(launch->memory(to, 2 * cache.width), launch->memory(from, 2 * cache.width),
           2 * cache.width);
  };
  for (uint32_t token = 0; token < *(uint32_t *)launch->args[5]; ++token) {
    int position = read(pointer(4), token);
    int first = read(cache.first_page, read(pointer(3), token));
    int page = read(cache.pages, first + position / cache.page_size);
    for (uint32_t head = 0; head < launch->block[1]; ++head) {
      const uint32_t *strides = cache.key_strides;
      size_t at = page * strides[0] + position % cache.page_size * strides[1] + head * strides[2];
      copy_row(cache.keys + at, pointer(1) + token * size(6) + head * size(7));
      copy_row(cache.values + at, pointer(2) + token * size(8) + head * size(9));
    }
  }
  return 0;
}

static Tensor upload(const Stream &stream, const std::vector<int32_t> &values) {
  Tensor host = Tensor::empty({int64_t(values.size())}, tenon::dtype_of<int32_t>());
  std::copy(values.begin(), values.end(), host.data<int32_t>());
  Tensor x = stream.empty({host->shape[0]}, host->dtype);
  stream.copy(host, x);
  stream.synchronize();
  return x;
}

static void check_on(int device_id, const tenon::Function &append_to_cache) {
  Stream stream = Stream::create({kDLCUDA, device_id});
  // As in a server, keys and values are views of one projection, and of one cache.
  Tensor projection = stream.empty({TOKENS, 3, HEADS, WIDTH}, FLOAT16);
  Tensor cache = stream.empty({PAGES, 2, PAGE_SIZE, HEADS, WIDTH}, FLOAT16);
  Tensor host_projection = Tensor::empty({TOKENS, 3, HEADS, WIDTH}, FLOAT16);
  Tensor host_cache = Tensor::empty({PAGES, 2, PAGE_SIZE, HEADS, WIDTH}, FLOAT16);
  auto *given = static_cast<uint16_t(*)[3][HEADS][WIDTH]>(host_projection->data);
  auto *cached = static_cast<uint16_t(*)[2][PAGE_SIZE][HEADS][WIDTH]>(host_cache->data);

  // One sequence, whose three tokens fill page 3 and then start page 1.
  Tensor sequences = upload(stream, {0, 0, 0}), positions = upload(stream, {0, 1, 2});
  Tensor pages = upload(stream, {3, 1}), first_page = upload(stream, {0, 2});
  Tensor last_page_length = upload(stream, {1});
  auto call = [&](const Tensor &keys) {
    stream.call(append_to_cache, keys, projection.select(1, 2), sequences, positions,
                cache.select(1, 0), cache.select(1, 1), pages, first_page, last_page_length, 0);
  };
  auto check_after = [&](uint16_t first, auto work) {
    auto *bits = static_cast<uint16_t *>(host_projection->data);
    std::iota(bits, bits + host_projection.size(), first);
    stream.copy(host_projection, projection);
    stream.fill(cache, uint16_t{0});
    work();
    stream.copy(cache, host_cache);
    stream.synchronize();
    for (int token = 0; token < TOKENS; ++token) {
      for (int part : {0, 1}) {
        auto &row = cached[token < PAGE_SIZE ? 3 : 1][part][token % PAGE_SIZE];
        CHECK(!memcmp(row, given[token][1 + part], sizeof row));
      }
    }
    CHECK(!cached[1][0][1][0][0] && !cached[0][0][0][0][0]);
  };

  check_after(1, [&] { call(projection.select(1, 1)); });
  tenon::Capture capture(stream);
  call(projection.select(1, 1));
  tenon::Graph graph = capture.end();
  check_after(5000, [&] { graph.launch(stream); });
  CHECK_THROWS(call(projection), nullptr, "3D tensor");
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  if (const Sim *sim = sim_open(getenv("TENON_CUDA_LIBRARY"))) {
    sim->define_kernel("_ZN10flashinfer24AppendPagedKVCacheKernelILj64ELj8E6__halfiEEvNS_10paged_kv"
                       "_tIT1_T2_EEPS3_S6_PS4_S7_jmmmm",
                       "spppp", append);
  }
  tenon::Function function = tenon::Module::load(argv[1])["append_paged_kv_cache"];
  int devices = tenon::Function::global("tenon.DeviceCount")(int(kDLCUDA)).as<int>();
  CHECK(devices > 0);
  for (int id = std::min(devices, 2); id--;) check_on(id, function);
}

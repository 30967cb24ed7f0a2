// Reading parts of a checkpoint, onto the default device and into existing tensors.
#include <numeric>
#include <random>

#include "scratch.h"

using tenon::Map;
using tenon::Slice;
using tenon::Tensor;
using tenon::Weights;
using Ints = std::vector<int64_t>;

static const DLDataType kInt = tenon::dtype_of<int32_t>();

static Ints shape_of(const Tensor &tensor) { return {tensor->shape, tensor->shape + tensor->ndim}; }

// Each element is its own position.
static Tensor counting(const Ints &shape) {
  Tensor tensor = Tensor::empty(shape, kInt);
  int32_t *data = tensor.data<int32_t>();
  std::iota(data, data + tensor.size(), 0);
  return tensor;
}

static std::string downloaded(const Tensor &tensor) {
  Tensor copy = Tensor::empty(shape_of(tensor), tensor->dtype);
  auto stream = tenon::Stream::create(tensor->device);
  stream.copy(tensor, copy);
  stream.synchronize();
  return contents(copy);
}

static Weights saved(const Map &tensors) {
  tenon::save_weights("saved", tensors);
  return Weights::open("saved");
}

static void headers_are_described() {
  Weights weights = saved(Map::of({{"b", counting({2, 3})}, {"a", counting({})}}));
  CHECK(weights.keys() == (std::vector<std::string>{"a", "b"}));
  CHECK(weights.shape("b") == (Ints{2, 3}) && weights.shape("a").empty());
  CHECK(weights.dtype("b").code == kDLInt && weights.dtype("b").bits == 32);
  CHECK_THROWS(weights.shape("c"), "KeyError", "saved has no tensor `c`");
  CHECK_THROWS(weights.read("b", {{1, 0, 4}}), "IndexError", "slice of `b`");
  CHECK_THROWS(weights.read("b", {{2, 0, 1}}), "IndexError", "no axis 2");
  CHECK_THROWS(weights.read("b", {{0, 0, 1, 0}}), "ValueError", "step");
  CHECK_THROWS(weights.read_into("b", {}, counting({3, 2})), "ValueError",
               "it gives int32[2, 3], and the target is int32[3, 2]");
  CHECK_THROWS(weights.read_into("a", {}, Tensor::empty({}, {kDLFloat, 32, 1})), "ValueError",
               "the target is float32[]");
  const int32_t constant = 7;
  CHECK_THROWS(weights.read_into("a", {}, Tensor::wrap(&constant, {})), "ValueError", "read-only");
}

// The shapes give gaps that are read through, gaps that are skipped, and long stretches of each.
static void a_slice_of_the_file_equals_that_view_of_the_tensor(DLDevice device) {
  std::mt19937 random(1);
  for (Ints shape : {Ints{5, 4, 7}, Ints{3, 6, 1500}, Ints{scaled(3000, 300), 12}}) {
    Tensor whole = counting(shape);
    Weights weights = saved(Map::of({{"before", counting({16})}, {"x", whole}}));
    for (int round = 0; round < scaled(60, 6); ++round) {
      Tensor view = whole;
      std::vector<Slice> slices;
      for (int64_t count = random() % 4; count > 0; --count) {
        int64_t axis = random() % shape.size();
        int64_t extent = view->shape[axis];
        int64_t start = random() % (extent / 2 + 1);
        int64_t stop = extent - random() % (extent / 2 + 1);
        int64_t step = Ints{1, 1, 1, 2, -1, -3}[random() % 6];
        Slice slice(axis, start, stop, step);
        if (step < 0) slice = Slice(axis, stop - 1, start - 1, step);
        slices.push_back(slice);
        view = view.slice(axis, slice.start, slice.stop, step);
      }
      Tensor part = weights.read("x", slices, device);
      CHECK(shape_of(part) == shape_of(view) && downloaded(part) == downloaded(view));
    }
  }
}

static void shards_are_fused_in_place(DLDevice device) {
  // Natively, each of the target's two outer rows is more than a staging buffer holds.
  int64_t rows = scaled(4200, 3);
  Tensor whole = counting({2, rows, 1024});
  Weights weights = saved(Map::of({{"x", whole}}));
  Tensor fused = Tensor::empty({2, rows, 1024}, kInt, device);
  weights.read_into("x", {{2, 0, 1000}}, fused.slice(2, 0, 1000));
  weights.read_into("x", {{2, 1000, 1024}, {0, 0, 1}}, fused.slice(2, 1000, 1024).slice(0, 0, 1));
  weights.read_into("x", {{0, 1, 2}, {1, 1, rows}}, fused.slice(0, 1, 2).slice(1, 1, rows));
  weights.read_into("x", {{0, 1, 2}, {1, 0, 1}}, fused.slice(0, 1, 2).slice(1, 0, 1));
  weights.read_into("x", {{1, 0, 0}}, fused.slice(1, 0, 0));
  CHECK(downloaded(fused) == contents(whole));
  tenon::save_weights("view", Map::of({{"x", fused.slice(2, 0, 1000)}}));
  CHECK(contents(tenon::load_weights("view")["x"]) == downloaded(whole.slice(2, 0, 1000)));
}

static void packed_elements_are_cut_at_whole_bytes() {
  write_file("packed", file_of(R"({"x":{"dtype":"F6_E2M3","shape":[2,8],"data_offsets":[0,12]}})",
                               "abcdefghijkl"));
  Weights weights = Weights::open("packed");
  CHECK(contents(weights.read("x", {{1, 4, 8}})) == "defjkl");
  CHECK_THROWS(weights.read("x", {{1, 2, 6}}), "ValueError", "whole bytes");
}

static void progress_is_reported_and_can_end_a_load(DLDevice device) {
  int64_t count = scaled(5 << 20, 100);
  Weights weights = saved(Map::of({{"a", counting({count})}, {"b", counting({count})}}));
  Ints reports;
  pthread_t caller = pthread_self();
  weights.read_all(device, tenon::Function::of([&](int64_t done, int64_t total) {
    CHECK(pthread_equal(caller, pthread_self()) && total == 8 * count);
    CHECK(reports.empty() || done > reports.back());
    reports.push_back(done);
  }));
  // On the CPU other threads may do all the work before this one has any to report.
  bool has_steps = device.device_type != kDLCPU && count > 100;
  CHECK(reports.back() == 8 * count && (reports.size() > 2 || !has_steps));
  auto stop = tenon::Function::of([](int64_t, int64_t) { throw tenon::Error("Stop", "enough"); });
  CHECK_THROWS(weights.read_all(device, stop), "Stop", "enough");
}

int main() {
  Scratch scratch;
  setenv("TENON_DEVICE", "cpu", 0);
  DLDevice device = tenon::default_device();
  headers_are_described();
  a_slice_of_the_file_equals_that_view_of_the_tensor(device);
  shards_are_fused_in_place(device);
  packed_elements_are_cut_at_whole_bytes();
  progress_is_reported_and_can_end_a_load(device);
}

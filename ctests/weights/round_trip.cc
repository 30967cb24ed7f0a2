// Tensors come back unchanged through a file and the default device.
#include "scratch.h"
#include "sim.h"

using tenon::Any;
using tenon::load_weights;
using tenon::Map;
using tenon::save_weights;
using tenon::Tensor;

static Tensor patterned(const std::vector<int64_t> &shape, DLDataType dtype) {
  Tensor tensor = Tensor::empty(shape, dtype);
  auto *bytes = static_cast<uint8_t *>(tensor->data);
  size_t size = tensor.size() * dtype.bits * dtype.lanes / 8;
  // A prime period, so that no piece or buffer repeats another.
  for (size_t at = 0; at < size && at < 251; ++at) bytes[at] = uint8_t(at + dtype.code);
  for (size_t at = 251; at < size; at *= 2) memcpy(bytes + at, bytes, std::min(at, size - at));
  return tensor;
}

// Saves, loads on the device, saves from there, and compares on the host.
static void check_round_trip(const Map &given, DLDevice device) {
  save_weights("first", given);
  Map there = load_weights("first", device);
  save_weights("second", there);
  CHECK(read_file("first") == read_file("second"));
  Map back = load_weights("second");
  tenon::Array names = given.keys();
  CHECK(back.size() == names.size());
  for (int64_t at = 0; at < names.size(); ++at) {
    Tensor wanted = given[names[at]].as<Tensor>(), found = there[names[at]].as<Tensor>();
    CHECK(!memcmp(&found->device, &device, sizeof device) && found->ndim == wanted->ndim);
    CHECK(!memcmp(&found->dtype, &wanted->dtype, sizeof(DLDataType)));
    CHECK(std::equal(found->shape, found->shape + found->ndim, wanted->shape));
    CHECK(contents(back[names[at]]) == contents(wanted));
  }
}

static void every_dtype_and_shape(DLDevice device) {
  std::vector<std::pair<Any, Any>> tensors;
  std::istringstream names(
      "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 bfloat16 "
      "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float6_e2m3fn "
      "float6_e3m2fn");
  for (std::string name; names >> name;) {
    DLDataType dtype;
    TVMFFIByteArray text = TenonByteArray(name.c_str());
    CHECK_OK(TVMFFIDataTypeFromString(&text, &dtype));
    tensors.emplace_back(name, patterned({3, 4}, dtype));
  }
  tensors.emplace_back("fp4 pairs", patterned({3, 5}, {kDLFloat4_e2m1fn, 4, 2}));
  tensors.emplace_back("fp4 in odd rows", patterned({4, 3}, {kDLFloat4_e2m1fn, 4, 1}));
  tensors.emplace_back("complex", patterned({5}, {kDLComplex, 64, 1}));
  tensors.emplace_back("scalar", patterned({}, {kDLInt, 64, 1}));
  tensors.emplace_back("empty \"\xc3\xa9\"\n", patterned({4, 0}, {kDLFloat, 32, 1}));
  check_round_trip(Map::of(tensors), device);
}

static void more_than_the_buffers_hold(DLDevice device, const Sim *sim) {
  int64_t size = scaled(50 << 20, 1 << 20);
  // The odd sizes leave the second one unaligned in the file.
  auto pair = Map::of({{"a", patterned({size / 8 + 1}, {kDLInt, 8, 1})},
                       {"b", patterned({size + 3}, {kDLUInt, 8, 1})}});
  check_round_trip(pair, device);
  // Nothing holds more pinned memory than two buffers of each of the sizes that were used.
  if (sim) CHECK(sim->counters().pinned_blocks <= 8);
}

static void views_are_saved_in_row_major_order(DLDevice device) {
  int32_t numbers[] = {0, 1, 2, 3, 4, 5};
  int64_t shape[] = {3, 2}, strides[] = {1, 3};
  DLTensor bare = TenonDLTensor(numbers, {kDLInt, 32, 1}, 2, shape);
  save_weights("plain", Map::of({{"x", bare}}));
  Tensor there = load_weights("plain", device)["x"].as<Tensor>();
  DLTensor transposed = *there;
  transposed.strides = strides;
  save_weights("plain", Map::of({{"x", transposed}}), Map::of({{"format", "pt"}}));
  int32_t wanted[] = {0, 3, 1, 4, 2, 5};
  CHECK(contents(load_weights("plain")["x"]) == std::string((char *)wanted, sizeof wanted));
  Map metadata = tenon::Function::global("tenon.WeightsMetadata")("plain").as<Map>();
  CHECK(metadata["format"].as<std::string>() == "pt");
  // Replacing the file has not changed what was loaded from it.
  save_weights("again", Map::of({{"x", there}}));
  CHECK(contents(load_weights("again")["x"]) == std::string((char *)numbers, sizeof numbers));
}

static void pairs_of_fp4_count_as_two() {
  Tensor pairs = patterned({2, 3}, {kDLFloat4_e2m1fn, 4, 2});
  save_weights("pairs", Map::of({{"x", pairs}}));
  CHECK(read_file("pairs").find(R"({"dtype":"F4","shape":[2,6],)") != std::string::npos);
}

static void a_model_that_does_not_fit_is_refused(DLDevice device, const Sim *sim) {
  save_weights("large", Map::of({{"x", patterned({8 << 20}, {kDLInt, 8, 1})}}));
  tenon::Function::global("tenon.DeviceReleaseCache")(device);
  sim->set("memory", 4 << 20);
  CHECK_THROWS(load_weights("large", device), nullptr, "out of memory");
  sim->set("memory", 0);
}

static int write_42(const SimLaunch *launch) {
  *static_cast<int32_t *>(launch->memory(*static_cast<void **>(launch->args[0]), 4)) = 42;
  return 0;
}

static void saving_waits_for_the_environments_stream(DLDevice device, const Sim *sim) {
  sim->define_kernel("write_42", "p", write_42);
  sim->set_current(device.device_id, true);
  void *stream = sim->stream_create(device.device_id, false);
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, stream, nullptr));
  std::vector<std::pair<SimMemory, DLDeviceType>> kinds = {{SIM_DEVICE_MEMORY, device.device_type}};
  if (device.device_type == kDLCUDA) kinds.emplace_back(SIM_MANAGED_MEMORY, kDLCUDAManaged);
  for (auto [kind, type] : kinds) {
    void *memory = sim->allocate(device.device_id, 4, kind), *args[] = {&memory};
    CHECK(!sim->launch("write_42", stream, args));
    DLDevice place = {type, device.device_id};
    save_weights("out", Map::of({{"y", Tensor::wrap(static_cast<int32_t *>(memory), {1}, place)}}));
    CHECK(load_weights("out")["y"].as<Tensor>().data<int32_t>()[0] == 42);
    sim->release(memory);
  }
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, nullptr, nullptr));
  CHECK(!sim->stream_destroy(stream));
}

static void saving_waits_for_tenons_own_streams(DLDevice device) {
  auto stream = tenon::Stream::create(device);
  Tensor plain = Tensor::empty({1}, tenon::dtype_of<int32_t>(), device);
  TVMFFIObjectHandle handle = nullptr;
  CHECK_OK(TenonTensorEmptyPinned(&*plain, &handle));
  Tensor pinned(handle);
  int32_t value = 0;
  for (const Tensor &tensor : {plain, pinned, stream.empty({1}, plain->dtype)}) {
    stream.fill(tensor, ++value);
    save_weights("out", Map::of({{"y", tensor}}));
    CHECK(load_weights("out")["y"].as<Tensor>().data<int32_t>()[0] == value);
  }
}

int main() {
  Scratch scratch;
  setenv("TENON_DEVICE", "cpu", 0);
  DLDevice device = tenon::default_device();
  bool is_cuda = device.device_type == kDLCUDA;
  const Sim *sim = sim_open(getenv(is_cuda ? "TENON_CUDA_LIBRARY" : "TENON_HIP_LIBRARY"));
  every_dtype_and_shape(device);
  more_than_the_buffers_hold(device, sim);
  views_are_saved_in_row_major_order(device);
  pairs_of_fp4_count_as_two();
  saving_waits_for_tenons_own_streams(device);
  if (sim) saving_waits_for_the_environments_stream(device, sim);
  if (sim) a_model_that_does_not_fit_is_refused(device, sim);
}

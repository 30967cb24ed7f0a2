// Makes the GPU modules that TVM and TileLang embed, and loads them through the system library.
#include <deque>
#include <tenon/tenon.hpp>

#include "check.h"
#include "sim.h"
#include "wrapper/throws.h"

const DLDataType HANDLE = {kDLOpaqueHandle, 64, 1}, INT32 = {kDLInt, 32, 1},
                 INT64 = {kDLInt, 64, 1}, FLOAT32 = {kDLFloat, 32, 1},
                 FLOAT64 = {kDLFloat, 64, 1}, GRID_CONSTANT = {30, 64, 1};

template <class T> std::string raw(const T &value) {
  return std::string(reinterpret_cast<const char *>(&value), sizeof value);
}

inline std::string counted(const std::string &bytes) { return raw(bytes.size()) + bytes; }

template <class T> std::string counted(const std::vector<T> &items) {
  std::string bytes = raw(items.size());
  for (const T &item : items) {
    if constexpr (std::is_same_v<T, std::string>) bytes += counted(item);
    else bytes += raw(item);
  }
  return bytes;
}

struct Embedded {
  std::string name;
  std::vector<DLDataType> parameters;
  std::vector<std::string> tags;
  std::vector<int32_t> extra_tags = {};
};

inline const Sim *sim = sim_open(getenv(getenv("TENON_CUDA_LIBRARY") ? "TENON_CUDA_LIBRARY"
                                                                     : "TENON_HIP_LIBRARY"));
inline const bool is_cuda = sim->device_type == kDLCUDA;
inline const std::string KIND = is_cuda ? "cuda" : "hip";

inline DLDevice gpu(int id) { return {DLDeviceType(sim->device_type), id}; }

// A payload with one kernel.
inline std::string payload_of(const Embedded &kernel, const char *format = nullptr) {
  size_t size;
  void *image = sim->image(kernel.name.c_str(), true, &size);
  std::string code(static_cast<char *>(image), size);
  free(image);
  return counted(format ? format : is_cuda ? "cubin" : "hsaco") + raw(size_t{1}) +
         counted(kernel.name) + counted(kernel.name) + counted(kernel.parameters) +
         counted(kernel.tags) + counted(kernel.extra_tags) + counted(code);
}

// A library whose only import is this payload.
inline tenon::Module load_payload(const std::string &payload) {
  static auto &blobs = *new std::deque<std::string>;
  std::string tree = counted(std::vector<size_t>{0, 1, 1}) + counted(std::vector<size_t>{1});
  blobs.push_back(counted(tree + counted("_lib") + counted(KIND) + counted(payload)));
  std::string prefix = "library" + std::to_string(blobs.size());
  std::string symbol = prefix + "__tvm_ffi__library_bin";
  CHECK_OK(TVMFFIEnvModRegisterSystemLibSymbol(symbol.c_str(), blobs.back().data()));
  return tenon::Function::global("ffi.SystemLib")(prefix).as<tenon::Module>();
}

inline tenon::Tensor empty_on(DLDevice device, int64_t count) {
  return tenon::Tensor::empty({count}, FLOAT32, device);
}

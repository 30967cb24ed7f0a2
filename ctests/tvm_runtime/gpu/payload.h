// Makes the GPU modules that TVM and TileLang embed, and loads them through the system library.
#include <deque>
#include <tenon/tenon.hpp>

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
  // With any of these, the record is of the second version.
  std::vector<std::string> fields = {};
  bool has_required_block = false;
};

// A payload with one kernel.
inline std::string payload_with(const Embedded &kernel, const char *format, std::string code) {
  std::string record = counted(kernel.name) + counted(kernel.parameters) + counted(kernel.tags) +
                       counted(kernel.extra_tags);
  if (!kernel.fields.empty()) {
    std::string attributes =
        raw(size_t{1}) + counted("required_block_size") + raw(int64_t{kernel.has_required_block});
    record = counted("__tvm_function_info_v2__") + record + counted(kernel.fields) + attributes;
  }
  return counted(format) + raw(size_t{1}) + counted(kernel.name) + record + counted(code);
}

// A library whose only import is this payload.
inline tenon::Module load_embedded(const std::string &kind, const std::string &payload) {
  static auto &blobs = *new std::deque<std::string>;
  std::string tree = counted(std::vector<size_t>{0, 1, 1}) + counted(std::vector<size_t>{1});
  blobs.push_back(counted(tree + counted("_lib") + counted(kind) + counted(payload)));
  std::string prefix = "library" + std::to_string(blobs.size());
  std::string symbol = prefix + "__tvm_ffi__library_bin";
  tenon::check(TVMFFIEnvModRegisterSystemLibSymbol(symbol.c_str(), blobs.back().data()));
  return tenon::Function::global("ffi.SystemLib")(prefix).as<tenon::Module>();
}

// An empty current folder for a test, and whole files as strings.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <tenon/tenon.hpp>

#include "../wrapper/throws.h"
#include "check.h"

struct Scratch {
  Scratch() { CHECK(mkdtemp(path.data()) && !chdir(path.c_str())); }
  ~Scratch() { std::filesystem::remove_all(path); }
  std::string path = std::filesystem::temp_directory_path() / "tenon weights.XXXXXX";
};

inline void write_file(const std::string &path, const std::string &bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline std::string read_file(const std::string &path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

// A safetensors file with exactly this header.
inline std::string file_of(const std::string &header, const std::string &data) {
  uint64_t length = header.size();
  return std::string(reinterpret_cast<char *>(&length), 8) + header + data;
}

inline std::string contents(const tenon::Any &value) {
  tenon::TensorView tensor = value.as<tenon::TensorView>();
  size_t size = tensor.size() * tensor->dtype.bits * tensor->dtype.lanes / 8;
  return size ? std::string(static_cast<char *>(TenonDLTensorData(&*tensor)), size) : "";
}

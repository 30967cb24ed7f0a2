// Compiling, loading and launching GPU code. Part of tenon.hpp; device.h has each function's full
// contract.
#ifndef TENON_LAUNCH_HPP_
#define TENON_LAUNCH_HPP_

#include "stream.hpp"

namespace tenon {

// The sizes of a grid, a block or a cluster: `256`, or `{16, 16}`.
struct Dim3 {
  uint32_t x;  // The first size.
  uint32_t y;  // The second size.
  uint32_t z;  // The third size.

  // Takes one to three integers of any type. Throws ValueError for one that `uint32_t` cannot hold.
  template <class X, class Y = int, class Z = int,
            class = std::enable_if_t<std::is_integral_v<X> && std::is_integral_v<Y>>>
  Dim3(X size_x, Y size_y = 1, Z size_z = 1) : x(size(size_x)), y(size(size_y)), z(size(size_z)) {}

 private:
  template <class T> static uint32_t size(T given) {
    if (static_cast<uint64_t>(given) <= UINT32_MAX) return static_cast<uint32_t>(given);
    throw Error("ValueError", std::to_string(given) + " is no size of a grid or a block");
  }
};

// The shape and the options of a launch: `{grid, block}`.
struct Launch {
  // The grid's size, in blocks.
  Dim3 grid = 1;
  // A block's size, in threads.
  Dim3 block = 1;
  // The dynamic shared memory of each block.
  uint32_t shared_bytes = 0;
  // A cluster's size, in blocks. CUDA only.
  std::optional<Dim3> cluster = std::nullopt;
  // Whether all blocks are resident at once, and may wait for each other. CUDA only.
  bool cooperative = false;
  // Whether the kernel may start before the one ahead of it has ended. CUDA only.
  bool programmatic_serialization = false;
};

namespace detail {

// A `TenonLaunchConfig`, with the array of attributes that it points to.
class LaunchConfig {
 public:
  explicit LaunchConfig(const Launch &launch)
      : config_{{launch.grid.x, launch.grid.y, launch.grid.z},
                {launch.block.x, launch.block.y, launch.block.z},
                launch.shared_bytes,
                0,
                attributes_} {
    if (launch.cluster) add(kTenonLaunchCluster, *launch.cluster);
    if (launch.cooperative) add(kTenonLaunchCooperative, 1);
    if (launch.programmatic_serialization) add(kTenonLaunchProgrammaticSerialization, 1);
  }
  LaunchConfig(const LaunchConfig &) = delete;
  LaunchConfig &operator=(const LaunchConfig &) = delete;

  const TenonLaunchConfig *get() const { return &config_; }

 private:
  void add(int32_t kind, Dim3 value) {
    attributes_[config_.num_attributes] = {kind, {value.x, value.y, value.z}};
    ++config_.num_attributes;
  }

  TenonLaunchAttribute attributes_[3] = {};
  TenonLaunchConfig config_;
};

inline Function bind_kernel(const Object &kernel, const Launch &launch, const Function &grid) {
  LaunchConfig config(launch);
  TVMFFIObjectHandle function = nullptr;
  check(TenonKernelBind(kernel.handle(), config.get(), grid.handle(), &function));
  return Function(function);
}

}  // namespace detail

// Copies a struct's bytes, as the argument of a `bytesN` parameter.
template <class T> Any bytes_of(const T &value) {
  static_assert(std::is_trivially_copyable_v<T>);
  TVMFFIByteArray bytes = {reinterpret_cast<const char *>(&value), sizeof value};
  Any owned;
  check(TVMFFIBytesFromByteArray(&bytes, owned.out()));
  return owned;
}

// One kernel of an image, which it keeps loaded.
class Kernel : public Object {
 public:
  using Object::Object;

  // The driver's handle, such as a `CUfunction`.
  void *native() const {
    void *answer = nullptr;
    check(TenonKernelGetNative(handle_, &answer));
    return answer;
  }

  // Queues a launch on `stream`. Each argument is converted to its parameter's declared type.
  template <class... Args>
  void launch(const Stream &stream, const Launch &launch, const Args &...args) const {
    detail::LaunchConfig config(launch);
    auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *) {
      return TenonKernelLaunch(handle_, stream.handle(), config.get(), views, count);
    };
    detail::call_with(callee, detail::hold(args)...);
  }
  // Makes a function that launches the kernel on the environment's stream. If `grid` is given, it
  // is called with each call's arguments, and returns that call's grid as an int or a vector.
  [[nodiscard]] Function bind(const Launch &launch, const Function &grid = {}) const {
    return detail::bind_kernel(*this, launch, grid);
  }
};

// PTX, a cubin, a fatbin, an hsaco or an offload bundle, loaded on one GPU.
class Image : public Object {
 public:
  using Object::Object;

  // The driver's handle, such as a `CUmodule`.
  void *native() const {
    void *answer = nullptr;
    check(TenonImageGetNative(handle_, &answer));
    return answer;
  }

  // Compiles CUDA or HIP source to bytes for `load`, for an architecture such as "sm_90a" or
  // "gfx942". It needs no GPU. A failure is a RuntimeError with the compiler's log.
  static std::string compile(const std::string &source, const std::string &architecture,
                             const std::vector<std::string> &options = {}) {
    std::vector<const char *> texts;
    for (const std::string &option : options) texts.push_back(option.c_str());
    auto count = static_cast<int32_t>(texts.size());
    Any code;
    check(TenonCompile(source.c_str(), architecture.c_str(), texts.data(), count, code.out()));
    return code.as<std::string>();
  }
  // Loads compiled code on a device. The bytes are copied.
  static Image load(DLDevice device, std::string_view code) {
    Image image;
    check(TenonImageLoad(device.device_type, device.device_id, code.data(), code.size(),
                         &image.handle_));
    return image;
  }

  // Finds a kernel by its symbol or its C++ name. `parameters` lists its types, as in
  // "pointer, pointer, int32, float32".
  Kernel kernel(const std::string &name, const std::string &parameters) const {
    TVMFFIObjectHandle kernel = nullptr;
    check(TenonImageGetKernel(handle_, name.c_str(), parameters.c_str(), &kernel));
    return Kernel(kernel);
  }
};

// A kernel that Triton has compiled, whose metadata gives all of a launch but the grid.
class TritonKernel : public Object {
 public:
  using Object::Object;

  // Loads a kernel from Triton's files. `path` names the image or the metadata, and the other files
  // lie beside it.
  static TritonKernel load(DLDevice device, const std::string &path) {
    TritonKernel kernel;
    check(TenonTritonLoad(device.device_type, device.device_id, path.c_str(), &kernel.handle_));
    return kernel;
  }

  // Makes a function that launches a fixed grid of programs on the environment's stream. It takes
  // the kernel's arguments without its compile-time constants.
  [[nodiscard]] Function bind(Dim3 grid) const { return detail::bind_kernel(*this, {grid}, {}); }
  // The same, with a grid that a function computes from each call's arguments.
  [[nodiscard]] Function bind(const Function &grid) const {
    return detail::bind_kernel(*this, {}, grid);
  }
};

}  // namespace tenon

#endif  // TENON_LAUNCH_HPP_

// GPU code for C++17: compiling it, loading it, and launching its kernels or making functions of
// them. tenon.hpp brings it in, and device.h has the contract of each function beneath it.
#ifndef TENON_LAUNCH_HPP_
#define TENON_LAUNCH_HPP_

#include "device.hpp"

namespace tenon {

// The sizes of a grid, a block or a cluster: `256`, or `{16, 16}`.
struct Dim3 {
  uint32_t x, y, z;

  template <class X, class Y = int, class Z = int,
            class = std::enable_if_t<std::is_integral_v<X> && std::is_integral_v<Y>>>
  Dim3(X size_x, Y size_y = 1, Z size_z = 1) : x(size(size_x)), y(size(size_y)), z(size(size_z)) {}

 private:
  template <class T> static uint32_t size(T given) {
    if (static_cast<uint64_t>(given) <= UINT32_MAX) return static_cast<uint32_t>(given);
    throw Error("ValueError", std::to_string(given) + " is no size of a grid or a block");
  }
};

// The shape and the options of a launch: `{grid, block}`. The last three are for CUDA only.
struct Launch {
  Dim3 grid = 1, block = 1;
  uint32_t shared_bytes = 0;
  std::optional<Dim3> cluster = std::nullopt;
  bool cooperative = false, programmatic_serialization = false;
};

namespace detail {

// A launch as C takes it.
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
    attributes_[config_.num_attributes++] = {kind, {value.x, value.y, value.z}};
  }

  TenonLaunchAttribute attributes_[3] = {};
  TenonLaunchConfig config_;
};

inline Function bind_kernel(const Object &kernel, const Launch &launch, const Function &grid) {
  TVMFFIObjectHandle function = nullptr;
  check(TenonKernelBind(kernel.handle(), LaunchConfig(launch).get(), grid.handle(), &function));
  return Function(function);
}

}  // namespace detail

// A struct as the argument of a `bytesN` parameter.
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

  // The driver's handle.
  void *native() const {
    void *answer = nullptr;
    check(TenonKernelGetNative(handle_, &answer));
    return answer;
  }

  template <class... Args>
  void launch(const Stream &stream, const Launch &launch, const Args &...args) const {
    detail::LaunchConfig config(launch);
    auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *) {
      return TenonKernelLaunch(handle_, stream.handle(), config.get(), views, count);
    };
    detail::call_with(callee, detail::hold(args)...);
  }
  // A function of the kernel's arguments, which launches it on the environment's stream. `grid`, if
  // given, takes each call's arguments and gives that call's grid, as an int or a vector.
  [[nodiscard]] Function bind(const Launch &launch, const Function &grid = {}) const {
    return detail::bind_kernel(*this, launch, grid);
  }
};

// PTX, a cubin, a fatbin, an hsaco or an offload bundle, loaded on one GPU.
class Image : public Object {
 public:
  using Object::Object;

  // The driver's handle.
  void *native() const {
    void *answer = nullptr;
    check(TenonImageGetNative(handle_, &answer));
    return answer;
  }

  // CUDA or HIP source as bytes for `load`. `architecture` is such as "sm_90a" or "gfx942".
  static std::string compile(const std::string &source, const std::string &architecture,
                             const std::vector<std::string> &options = {}) {
    std::vector<const char *> texts;
    for (const std::string &option : options) texts.push_back(option.c_str());
    Any code;
    check(TenonCompile(source.c_str(), architecture.c_str(), texts.data(),
                       static_cast<int32_t>(texts.size()), code.out()));
    return code.as<std::string>();
  }
  static Image load(DLDevice device, std::string_view code) {
    Image image;
    check(TenonImageLoad(device.device_type, device.device_id, code.data(), code.size(),
                         &image.handle_));
    return image;
  }

  // `parameters` lists its types, as in "pointer, pointer, int32, float32".
  Kernel kernel(const std::string &name, const std::string &parameters) const {
    TVMFFIObjectHandle kernel = nullptr;
    check(TenonImageGetKernel(handle_, name.c_str(), parameters.c_str(), &kernel));
    return Kernel(kernel);
  }
};

// A kernel that Triton has compiled, which knows all of a launch but its grid.
class TritonKernel : public Object {
 public:
  using Object::Object;

  // `path` names its image or its metadata, and its other files lie beside that.
  static TritonKernel load(DLDevice device, const std::string &path) {
    TritonKernel kernel;
    check(TenonTritonLoad(device.device_type, device.device_id, path.c_str(), &kernel.handle_));
    return kernel;
  }

  // As `Kernel::bind`. A grid counts programs, and the function takes no constants.
  [[nodiscard]] Function bind(Dim3 grid) const { return detail::bind_kernel(*this, {grid}, {}); }
  [[nodiscard]] Function bind(const Function &grid) const {
    return detail::bind_kernel(*this, {}, grid);
  }
};

}  // namespace tenon

#endif  // TENON_LAUNCH_HPP_

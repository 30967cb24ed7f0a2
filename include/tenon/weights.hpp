// Weights for C++17: reading safetensors checkpoints in whole or in part, and saving them.
// tenon.hpp includes it, and api.h has the contract of each function beneath it.
#ifndef TENON_WEIGHTS_HPP_
#define TENON_WEIGHTS_HPP_

#include "tenon.hpp"

namespace tenon {

// What `Tensor::slice` takes, as a value.
struct Slice : TenonSlice {
  Slice(int64_t axis_, int64_t start_, int64_t stop_, int64_t step_ = 1)
      : TenonSlice{axis_, start_, stop_, step_} {}
};
static_assert(sizeof(Slice) == sizeof(TenonSlice));

// An open checkpoint. A `progress` function is given the bytes that are done, and their total.
class Weights : public Object {
 public:
  using Object::Object;

  // A safetensors file, an index of shards or a folder with either. Only headers are read.
  static Weights open(const std::string &path) {
    Weights weights;
    check(TenonWeightsOpen(path.c_str(), &weights.handle_));
    return weights;
  }

  std::vector<std::string> keys() const {
    TVMFFIObjectHandle handle = nullptr;
    check(TenonWeightsKeys(handle_, &handle));
    Array array(handle);
    std::vector<std::string> names;
    for (int64_t at = 0; at < array.size(); ++at) names.push_back(array[at].as<std::string>());
    return names;
  }
  std::vector<int64_t> shape(const std::string &name) const {
    DLTensor stored = describe(name);
    return {stored.shape, stored.shape + stored.ndim};
  }
  DLDataType dtype(const std::string &name) const { return describe(name).dtype; }

  Tensor read(const std::string &name, const std::vector<Slice> &slices = {},
              DLDevice device = {kDLCPU, 0}, const Function &progress = {}) const {
    TVMFFIObjectHandle tensor = nullptr;
    auto count = static_cast<int32_t>(slices.size());
    check(TenonWeightsRead(handle_, name.c_str(), slices.data(), count, device.device_type,
                           device.device_id, progress.handle(), &tensor));
    return Tensor(tensor);
  }
  // `target` has the slice's shape and dtype, any strides and any device.
  void read_into(const std::string &name, const std::vector<Slice> &slices, const Tensor &target,
                 const Function &progress = {}) const {
    auto count = static_cast<int32_t>(slices.size());
    check(TenonWeightsReadInto(handle_, name.c_str(), slices.data(), count, target.handle(),
                               progress.handle()));
  }
  Map read_all(DLDevice device = {kDLCPU, 0}, const Function &progress = {}) const {
    TVMFFIObjectHandle tensors = nullptr;
    check(TenonWeightsReadAll(handle_, device.device_type, device.device_id, progress.handle(),
                              &tensors));
    return Map(tensors);
  }

 private:
  DLTensor describe(const std::string &name) const {
    DLTensor stored;
    check(TenonWeightsDescribe(handle_, name.c_str(), &stored));
    return stored;
  }
};

// Every tensor of a checkpoint, by name.
inline Map load_weights(const std::string &path, DLDevice device = {kDLCPU, 0}) {
  return Weights::open(path).read_all(device);
}

inline void save_weights(const std::string &path, const Map &tensors, const Map &metadata = {}) {
  check(TenonWeightsSave(path.c_str(), tensors.handle(), metadata.handle()));
}

}  // namespace tenon

#endif  // TENON_WEIGHTS_HPP_

// Reading and saving safetensors checkpoints. Part of tenon.hpp; api.h has each function's full
// contract.
#ifndef TENON_WEIGHTS_HPP_
#define TENON_WEIGHTS_HPP_

#include "function.hpp"

namespace tenon {

// A range of one axis, for reading part of a tensor.
struct Slice : TenonSlice {
  // Every `step_`th position from `start_` up to but excluding `stop_`, as in `Tensor::slice`.
  Slice(int64_t axis_, int64_t start_, int64_t stop_, int64_t step_ = 1)
      : TenonSlice{axis_, start_, stop_, step_} {}
};
static_assert(sizeof(Slice) == sizeof(TenonSlice));

// An open checkpoint. During a read, a `progress` function is called with two ints: the bytes that
// are done, and their total.
class Weights : public Object {
 public:
  using Object::Object;

  // Opens a safetensors file, an index of shards or a folder with either. Only headers are read.
  static Weights open(const std::string &path) {
    Weights weights;
    check(TenonWeightsOpen(path.c_str(), &weights.handle_));
    return weights;
  }

  // The tensors' names, in the order in which they are stored.
  std::vector<std::string> keys() const {
    TVMFFIObjectHandle handle = nullptr;
    check(TenonWeightsKeys(handle_, &handle));
    std::vector<std::string> names;
    for (const Any &name : Array(handle)) names.push_back(name.as<std::string>());
    return names;
  }
  // A tensor's shape. Throws KeyError.
  std::vector<int64_t> shape(const std::string &name) const {
    DLTensor stored = describe(name);
    return {stored.shape, stored.shape + stored.ndim};
  }
  // A tensor's dtype. Throws KeyError.
  DLDataType dtype(const std::string &name) const { return describe(name).dtype; }

  // Reads a tensor, cut by each of `slices` in turn, into a new compact tensor on `device`.
  Tensor read(const std::string &name, const std::vector<Slice> &slices = {},
              DLDevice device = {kDLCPU, 0}, const Function &progress = {}) const {
    TVMFFIObjectHandle tensor = nullptr;
    auto count = static_cast<int32_t>(slices.size());
    check(TenonWeightsRead(handle_, name.c_str(), slices.data(), count, device.device_type,
                           device.device_id, progress.handle(), &tensor));
    return Tensor(tensor);
  }
  // As `read`, into `target`, which has the slice's shape and dtype, and any strides and device.
  void read_into(const std::string &name, const std::vector<Slice> &slices, const Tensor &target,
                 const Function &progress = {}) const {
    auto count = static_cast<int32_t>(slices.size());
    check(TenonWeightsReadInto(handle_, name.c_str(), slices.data(), count, target.handle(),
                               progress.handle()));
  }
  // Reads every tensor, and gives a map from names to tensors.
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

// Opens a checkpoint and reads every tensor, as `Weights::read_all` does.
inline Map load_weights(const std::string &path, DLDevice device = {kDLCPU, 0}) {
  return Weights::open(path).read_all(device);
}

// Saves a map from names to tensors as a safetensors file. `metadata` maps strings to strings. After
// a failure, whatever was at `path` is untouched.
inline void save_weights(const std::string &path, const Map &tensors, const Map &metadata = {}) {
  check(TenonWeightsSave(path.c_str(), tensors.handle(), metadata.handle()));
}

}  // namespace tenon

#endif  // TENON_WEIGHTS_HPP_

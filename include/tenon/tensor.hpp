// Tensors, borrowed and owned, and their views. Part of tenon.hpp.
#ifndef TENON_TENSOR_HPP_
#define TENON_TENSOR_HPP_

#include <memory>
#include <vector>

#include "dtype.hpp"
#include "values.hpp"

namespace tenon {

namespace detail {

inline std::string dtype_name(DLDataType dtype) {
  Any text;
  check(TVMFFIDataTypeToString(&dtype, text.out()));
  return text.as<std::string>();
}

// Describes a compact tensor. The result borrows `shape`.
inline DLTensor describe_tensor(void *data, DLDataType dtype, const std::vector<int64_t> &shape,
                                DLDevice device) {
  DLTensor tensor = TenonDLTensor(data, dtype, static_cast<int32_t>(shape.size()), shape.data());
  tensor.device = device;
  return tensor;
}

// Calls `body(T())` if `dtype` is that of `T`, and says whether it did.
template <class T, class Body> bool call_if_dtype(DLDataType dtype, Body &body) {
  if (dtype != dtype_of<T>()) return false;
  body(T());
  return true;
}

}  // namespace detail

// The base of `TensorView` and `Tensor`, with the members that read a tensor.
template <class Self> class TensorReaders {
 public:
  // The type of the elements.
  DLDataType dtype() const { return raw().dtype; }
  // The device that has the memory.
  DLDevice device() const { return raw().device; }
  // The number of axes.
  int32_t ndim() const { return raw().ndim; }
  // The number of elements.
  int64_t size() const { return TenonDLTensorCount(&raw()); }
  // The extent of an axis. A negative axis counts from the last. Throws IndexError.
  int64_t shape(int32_t axis) const { return raw().shape[position(axis)]; }
  // The stride of an axis, in elements. A negative axis counts from the last. Throws IndexError.
  int64_t stride(int32_t axis) const {
    if (raw().strides) return raw().strides[position(axis)];
    int64_t compact = 1;
    for (int32_t later = position(axis) + 1; later < ndim(); ++later) compact *= shape(later);
    return compact;
  }
  // The environment's stream for the tensor's device, on which a kernel launches its work.
  TVMFFIStreamHandle stream() const {
    return TVMFFIEnvGetStream(device().device_type, device().device_id);
  }
  // The address of the first element, on the tensor's device, whatever the strides. Throws
  // TypeError unless the elements are of type `T`.
  template <class T> T *strided_data() const {
    if (dtype() != dtype_of<T>()) {
      std::string wanted = detail::dtype_name(dtype_of<T>());
      std::string found = detail::dtype_name(dtype());
      throw Error("TypeError", "the tensor must have dtype " + wanted + ", not " + found);
    }
    return static_cast<T *>(TenonDLTensorData(&raw()));
  }
  // As `strided_data`, and throws ValueError unless the elements are contiguous.
  template <class T> T *data() const {
    T *first = strided_data<T>();
    if (TenonDLTensorIsContiguous(&raw())) return first;
    throw Error("ValueError", "the tensor must be contiguous");
  }

 private:
  const DLTensor &raw() const { return *static_cast<const Self &>(*this); }

  int32_t position(int32_t axis) const {
    if (axis < -ndim() || axis >= ndim()) {
      throw Error("IndexError", "a tensor with ndim " + std::to_string(ndim()) + " has no axis " +
                                    std::to_string(axis));
    }
    return axis < 0 ? axis + ndim() : axis;
  }
};

// Calls `body(T())` for the first `T` among `Types` whose dtype is `dtype`, so that one generic
// lambda serves several dtypes. Throws TypeError if there is none.
template <class... Types, class Body> void dispatch(DLDataType dtype, Body &&body) {
  bool is_found = (detail::call_if_dtype<Types>(dtype, body) || ...);
  if (!is_found) throw Error("TypeError", "there is no code for " + detail::dtype_name(dtype));
}

// A borrowed tensor. As a parameter it takes both tensor objects and bare `DLTensor*`.
class TensorView : public TensorReaders<TensorView> {
 public:
  // Borrows a description, which must outlive the view.
  TensorView(const DLTensor &tensor) noexcept : tensor_(&tensor) {}
  // Reaches the description's fields.
  const DLTensor *operator->() const noexcept { return tensor_; }
  // The description.
  const DLTensor &operator*() const noexcept { return *tensor_; }

 private:
  const DLTensor *tensor_;
};

// A tensor object, which keeps its memory alive. `slice`, `select`, `permute` and `reshape` give
// views, which share that memory and copy nothing.
class Tensor : public Object, public TensorReaders<Tensor> {
 public:
  // The type index of a tensor object.
  static constexpr int32_t kTypeIndex = kTVMFFITensor;
  using Object::Object;

  // Allocates uninitialised memory as a kernel does, from the host's allocator if it has set one.
  // In a GPU's capture it is the graph's, and holds only what the graph writes.
  static Tensor empty(const std::vector<int64_t> &shape, DLDataType dtype,
                      DLDevice device = {kDLCPU, 0}) {
    DLTensor prototype = detail::describe_tensor(nullptr, dtype, shape, device);
    Tensor tensor;
    check(TVMFFIEnvTensorAlloc(&prototype, &tensor.handle_));
    return tensor;
  }
  // Allocates uninitialised plain memory: always Tenon's own, and in no stream's order or graph's
  // pool. It suits a graph's input, even during the capture.
  static Tensor empty_plain(const std::vector<int64_t> &shape, DLDataType dtype, DLDevice device) {
    DLTensor prototype = detail::describe_tensor(nullptr, dtype, shape, device);
    Tensor tensor;
    check(TenonTensorEmpty(&prototype, &tensor.handle_));
    return tensor;
  }
  // Allocates uninitialised host memory that `device` can reach, as a captured copy needs.
  static Tensor empty_pinned(const std::vector<int64_t> &shape, DLDataType dtype, DLDevice device) {
    DLTensor prototype = detail::describe_tensor(nullptr, dtype, shape, device);
    Tensor tensor;
    check(TenonTensorEmptyPinned(&prototype, &tensor.handle_));
    return tensor;
  }
  // Wraps the caller's compact memory, which must outlive the tensor. Const data is read-only.
  template <class T>
  static Tensor wrap(T *data, const std::vector<int64_t> &shape, DLDevice device = {kDLCPU, 0}) {
    return wrap(data, shape, dtype_of<T>(), {}, device);
  }
  // Wraps memory of any dtype and strides. Strides count elements, and none means compact. The
  // tensor keeps `owner` alive, which may be any smart pointer.
  //
  // `DType` is always `DLDataType`. It is deduced so that a device in braces cannot pass for one.
  template <class T, class DType, class = std::enable_if_t<std::is_same_v<DType, DLDataType>>>
  static Tensor wrap(T *data, const std::vector<int64_t> &shape, DType dtype,
                     std::vector<int64_t> strides = {}, DLDevice device = {kDLCPU, 0},
                     std::shared_ptr<const void> owner = nullptr) {
    if (!strides.empty() && strides.size() != shape.size()) {
      throw Error("ValueError", "a tensor needs one stride for each axis, or none");
    }
    void *address = const_cast<std::remove_cv_t<T> *>(data);
    DLTensor view = detail::describe_tensor(address, dtype, shape, device);
    if (!strides.empty()) view.strides = strides.data();
    uint64_t flags = std::is_const_v<T> ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;

    using Owner = std::shared_ptr<const void>;
    std::unique_ptr<Owner> kept;
    void (*release_owner)(void *) = nullptr;
    if (owner.use_count() > 0) {
      kept = std::make_unique<Owner>(std::move(owner));
      release_owner = [](void *held) { delete static_cast<Owner *>(held); };
    }
    Tensor tensor;
    check(TenonTensorWrap(&view, flags, kept.get(), release_owner, &tensor.handle_));
    kept.release();  // The tensor owns it now.
    return tensor;
  }

  // Borrows this object, as a `std::string_view` does a string: keep the result of `select` or
  // `slice` in a `Tensor`.
  operator TensorView() const { return **this; }
  // Reaches the description's fields. Throws ValueError if the handle is null.
  const DLTensor *operator->() const { return &**this; }
  // The description. Throws ValueError if the handle is null.
  const DLTensor &operator*() const {
    if (!handle_) throw Error("ValueError", "the tensor is null");
    return *TVMFFITensorGetDLTensorPtr(handle_);
  }

  // A view of every `step`th position of an axis, from `start` up to but excluding `stop`. Throws
  // IndexError if that leaves the axis.
  [[nodiscard]] Tensor slice(int64_t axis, int64_t start, int64_t stop, int64_t step = 1) const {
    Tensor view;
    check(TenonTensorSlice(handle_, axis, start, stop, step, &view.handle_));
    return view;
  }
  // A view of one position of an axis, without that axis. Throws IndexError.
  [[nodiscard]] Tensor select(int64_t axis, int64_t index) const {
    Tensor view;
    check(TenonTensorSelect(handle_, axis, index, &view.handle_));
    return view;
  }
  // A view whose axis `n` is this tensor's axis `axes[n]`.
  [[nodiscard]] Tensor permute(const std::vector<int64_t> &axes) const {
    Tensor view;
    auto count = static_cast<int32_t>(axes.size());
    check(TenonTensorPermute(handle_, axes.data(), count, &view.handle_));
    return view;
  }
  // A view of the same elements in another shape, where one extent may be -1. Throws ValueError if
  // that would need a copy.
  [[nodiscard]] Tensor reshape(const std::vector<int64_t> &shape) const {
    Tensor view;
    auto ndim = static_cast<int32_t>(shape.size());
    check(TenonTensorReshape(handle_, shape.data(), ndim, &view.handle_));
    return view;
  }
};

}  // namespace tenon

#endif  // TENON_TENSOR_HPP_

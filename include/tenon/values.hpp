// The half of tenon.hpp that holds values: owning handles, errors, tensors and containers.
#ifndef TENON_VALUES_HPP_
#define TENON_VALUES_HPP_

#if __cplusplus < 201703L
#error "Tenon's C++ headers need C++17: compile with -std=c++17"
#endif

#include <exception>
#include <iterator>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "dtype.hpp"
#include "tenon.h"

namespace tenon {

namespace detail {
inline std::string_view text(TVMFFIByteArray bytes) { return {bytes.data, bytes.size}; }
inline TVMFFIByteArray bytes(std::string_view text) { return {text.data(), text.size()}; }
template <class T> constexpr bool is_optional = false;
template <class T> constexpr bool is_optional<std::optional<T>> = true;
template <class T>
constexpr bool is_string = std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;
template <class T>
constexpr bool is_uint64 = std::is_unsigned_v<T> && sizeof(T) == 8;
template <class T> decltype(auto) hold(const T &value);
template <class T> TVMFFIAny view(const T &value);
template <class T> T cast(const TVMFFIAny &value, int argument = -1);
}  // namespace detail

class Any;

// One reference to an object, or to none. Copies share the object.
class Object {
 public:
  static constexpr int32_t kTypeIndex = kTVMFFIObject;

  Object() = default;
  // Takes over a reference, such as one that a C function gave.
  explicit Object(TVMFFIObjectHandle owned) noexcept : handle_(owned) {}
  Object(const Object &other) noexcept : handle_(other.handle_) {
    if (handle_) TVMFFIObjectIncRef(handle_);
  }
  Object(Object &&other) noexcept : handle_(other.release()) {}
  Object &operator=(Object other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Object() {
    if (handle_) TVMFFIObjectDecRef(handle_);
  }

  explicit operator bool() const noexcept { return handle_ != nullptr; }
  // For the C functions; borrowed.
  TVMFFIObjectHandle handle() const noexcept { return handle_; }
  // Gives the reference up to the caller.
  TVMFFIObjectHandle release() noexcept { return std::exchange(handle_, nullptr); }

  // For a library's reflected types; tenon.hpp defines these. A missing method or field is
  // an AttributeError that lists those there are.
  template <class... Args> static Object create(const std::string &type_key, const Args &...args);
  template <class... Args> Any call(const std::string &method, const Args &...args) const;
  inline Any get(const std::string &field) const;
  inline void set(const std::string &field, const Any &value) const;
  inline std::string_view type_key() const;

 protected:
  TVMFFIObjectHandle handle_ = nullptr;
};

// What every failure throws. Thrown from an exported function or a callback, it reaches the caller.
class Error : public std::exception {
 public:
  // `kind` is named as Python's exceptions are, such as "ValueError".
  Error(std::string_view kind, std::string_view message) {
    TVMFFIByteArray texts[] = {detail::bytes(kind), detail::bytes(message)};
    const TVMFFIByteArray *backtrace = TVMFFIBacktrace(nullptr, 0, nullptr, 0);
    TVMFFIObjectHandle error = nullptr;
    if (TVMFFIErrorCreate(&texts[0], &texts[1], backtrace, &error)) throw std::bad_alloc();
    object_ = Object(error);
  }
  explicit Error(Object error) noexcept : object_(std::move(error)) {}
  Error(const Error &) = default;
  Error &operator=(const Error &) = default;

  std::string_view kind() const noexcept { return detail::text(cell().kind); }
  std::string_view message() const noexcept { return detail::text(cell().message); }
  const char *what() const noexcept override { return cell().message.data; }
  // The traceback and the causes, then "Kind: message".
  std::string format() const;
  TVMFFIObjectHandle handle() const noexcept { return object_.handle(); }

 private:
  const TVMFFIErrorCell &cell() const noexcept { return *TVMFFIErrorGetCellPtr(handle()); }
  Object object_;
};

// Throws the raised error if a C function's status is not 0.
inline void check(int status) {
  if (status == 0) return;
  if (Object error{status == -2 ? nullptr : TenonErrorTake()}) throw Error(std::move(error));
  if (status == -2) throw Error("EnvErrorAlreadySet", "the host language holds the error");
  throw Error("RuntimeError", "a function failed without raising an error");
}

// A value of any type, which owns its string or object.
class Any {
 public:
  Any() noexcept {}  // GCC 8 takes `= default` here for deleted.
  // A bare tensor stays a pointer, so its description must outlive this value.
  Any(const DLTensor &&) = delete;
  template <class T> Any(const T &value) {
    if constexpr (detail::is_string<T>) {
      TVMFFIByteArray text = detail::bytes(value);
      check(TVMFFIStringFromByteArray(&text, &raw_));
    } else if constexpr (detail::is_uint64<T>) {
      const uint64_t words[] = {value, 0};
      TVMFFIByteArray bytes = {reinterpret_cast<const char *>(words), sizeof words};
      if (value >> 63) check(TVMFFIBigIntFromByteArray(&bytes, &raw_));
      else raw_ = TenonAnyInt(static_cast<int64_t>(value));
    } else {
      const auto &held = detail::hold(value);
      TVMFFIAny view = detail::view(held);
      check(TVMFFIAnyViewToOwnedAny(&view, &raw_));
    }
  }
  Any(const Any &other) noexcept : raw_(other.raw_) {
    if (raw_.type_index >= kTVMFFIObject) TVMFFIObjectIncRef(raw_.v_obj);
  }
  Any(Any &&other) noexcept : raw_(other.release()) {}
  Any &operator=(Any other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Any() {
    if (raw_.type_index >= kTVMFFIObject) TVMFFIObjectDecRef(raw_.v_obj);
  }

  // Throws TypeError for another type, and ValueError for an integer that `T` cannot hold.
  // A `std::string_view` or `TensorView` borrows from this value.
  template <class T> T as() const { return detail::cast<T>(raw_); }
  bool is_none() const noexcept { return raw_.type_index == kTVMFFINone; }
  const TVMFFIAny &raw() const noexcept { return raw_; }
  // Empties this value, for a C function to fill.
  TVMFFIAny *out() noexcept { return &(*this = Any()).raw_; }
  TVMFFIAny release() noexcept { return std::exchange(raw_, TenonAnyNone()); }

 private:
  TVMFFIAny raw_ = TenonAnyNone();
};

inline std::string Error::format() const {
  Any text;
  check(TenonErrorFormat(handle(), text.out()));
  return text.as<std::string>();
}

namespace detail {

inline std::string dtype_name(DLDataType dtype) {
  Any text;
  check(TVMFFIDataTypeToString(&dtype, text.out()));
  return text.as<std::string>();
}

// The readers that `TensorView` and `Tensor` share. `*self` gives the description.
template <class Self> class TensorReaders {
 public:
  DLDataType dtype() const { return raw().dtype; }
  DLDevice device() const { return raw().device; }
  int32_t ndim() const { return raw().ndim; }
  // The number of elements.
  int64_t size() const { return TenonDLTensorCount(&raw()); }
  // For these two, a negative axis counts from the last. They throw IndexError.
  int64_t shape(int32_t axis) const { return raw().shape[position(axis)]; }
  // In elements.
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
  // The first element, on the tensor's device, whatever the strides. Throws unless it is a `T`.
  template <class T> T *strided_data() const {
    if (dtype() != dtype_of<T>()) {
      throw Error("TypeError", "the tensor must have dtype " + dtype_name(dtype_of<T>()) +
                                   ", not " + dtype_name(dtype()));
    }
    return static_cast<T *>(TenonDLTensorData(&raw()));
  }
  // The same, and throws unless the elements are contiguous.
  template <class T> T *data() const {
    T *first = strided_data<T>();
    if (TenonDLTensorIsContiguous(&raw())) return first;
    throw Error("ValueError", "the tensor must be contiguous");
  }

 private:
  const DLTensor &raw() const { return *static_cast<const Self &>(*this); }
  int32_t position(int32_t axis) const {
    if (axis >= -ndim() && axis < ndim()) return axis < 0 ? axis + ndim() : axis;
    throw Error("IndexError", "a tensor with ndim " + std::to_string(ndim()) + " has no axis " +
                                  std::to_string(axis));
  }
};

// Walks a container by position. It gives `read(position)`, and has its own copy of `read`.
template <class Read> class Cursor {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = std::invoke_result_t<const Read &, int64_t>;
  using difference_type = int64_t;
  using pointer = void;
  using reference = value_type;

  Cursor(Read read, int64_t position) : read_(std::move(read)), position_(position) {}
  value_type operator*() const { return read_(position_); }
  Cursor &operator++() {
    ++position_;
    return *this;
  }
  Cursor operator++(int) { return Cursor(read_, position_++); }
  bool operator==(const Cursor &other) const { return position_ == other.position_; }
  bool operator!=(const Cursor &other) const { return position_ != other.position_; }

 private:
  Read read_;
  int64_t position_;
};

}  // namespace detail

// Calls `body(T())` with that one of the types whose dtype is `dtype`. Throws TypeError if none is.
template <class... Types, class Body> void dispatch(DLDataType dtype, Body &&body) {
  bool is_found = ((dtype == dtype_of<Types>() ? (body(Types()), true) : false) || ...);
  if (!is_found) throw Error("TypeError", "there is no code for " + detail::dtype_name(dtype));
}

// A borrowed tensor. As a parameter it takes both tensor objects and bare `DLTensor*`.
class TensorView : public detail::TensorReaders<TensorView> {
 public:
  TensorView(const DLTensor &tensor) noexcept : tensor_(&tensor) {}
  const DLTensor *operator->() const noexcept { return tensor_; }
  const DLTensor &operator*() const noexcept { return *tensor_; }

 private:
  const DLTensor *tensor_;
};

class Tensor : public Object, public detail::TensorReaders<Tensor> {
 public:
  static constexpr int32_t kTypeIndex = kTVMFFITensor;
  using Object::Object;

  // Uninitialised memory, from the host's allocator if it has set one.
  static Tensor empty(const std::vector<int64_t> &shape, DLDataType dtype,
                      DLDevice device = {kDLCPU, 0}) {
    DLTensor prototype = describe(nullptr, dtype, shape, device);
    Tensor tensor;
    check(TVMFFIEnvTensorAlloc(&prototype, &tensor.handle_));
    return tensor;
  }
  // The caller's compact memory, with no copy; it must outlive the tensor. Const data is read-only.
  template <class T>
  static Tensor wrap(T *data, const std::vector<int64_t> &shape, DLDevice device = {kDLCPU, 0}) {
    return wrap(data, shape, dtype_of<T>(), {}, device);
  }
  // The same with any dtype and strides, in elements; none means compact. The tensor keeps `owner`,
  // which any smart pointer converts to. `DType` is deduced so that a device in braces is no dtype.
  template <class T, class DType, class = std::enable_if_t<std::is_same_v<DType, DLDataType>>>
  static Tensor wrap(T *data, const std::vector<int64_t> &shape, DType dtype,
                     std::vector<int64_t> strides = {}, DLDevice device = {kDLCPU, 0},
                     std::shared_ptr<const void> owner = nullptr) {
    using Owner = std::shared_ptr<const void>;
    if (!strides.empty() && strides.size() != shape.size()) {
      throw Error("ValueError", "a tensor needs one stride for each axis, or none");
    }
    DLTensor view = describe(const_cast<std::remove_cv_t<T> *>(data), dtype, shape, device);
    view.strides = strides.empty() ? nullptr : strides.data();
    uint64_t flags = std::is_const_v<T> ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    auto kept = owner.use_count() ? std::make_unique<Owner>(std::move(owner)) : nullptr;
    void (*drop)(void *) = [](void *held) { delete static_cast<Owner *>(held); };
    Tensor tensor;
    check(TenonTensorWrap(&view, flags, kept.get(), kept ? drop : nullptr, &tensor.handle_));
    kept.release();
    return tensor;
  }

  operator TensorView() const { return **this; }
  const DLTensor *operator->() const { return &**this; }
  const DLTensor &operator*() const {
    if (!handle_) throw Error("ValueError", "the tensor is null");
    return *TVMFFITensorGetDLTensorPtr(handle_);
  }

  // Checked views, which share this tensor's memory; see `TenonTensorSlice` and those after it.
  [[nodiscard]] Tensor slice(int64_t axis, int64_t start, int64_t stop, int64_t step = 1) const {
    Tensor view;
    check(TenonTensorSlice(handle_, axis, start, stop, step, &view.handle_));
    return view;
  }
  [[nodiscard]] Tensor select(int64_t axis, int64_t index) const {
    Tensor view;
    check(TenonTensorSelect(handle_, axis, index, &view.handle_));
    return view;
  }
  [[nodiscard]] Tensor permute(const std::vector<int64_t> &axes) const {
    Tensor view;
    auto count = static_cast<int32_t>(axes.size());
    check(TenonTensorPermute(handle_, axes.data(), count, &view.handle_));
    return view;
  }
  [[nodiscard]] Tensor reshape(const std::vector<int64_t> &shape) const {
    Tensor view;
    auto ndim = static_cast<int32_t>(shape.size());
    check(TenonTensorReshape(handle_, shape.data(), ndim, &view.handle_));
    return view;
  }

 private:
  static DLTensor describe(void *data, DLDataType dtype, const std::vector<int64_t> &shape,
                           DLDevice device) {
    DLTensor tensor = TenonDLTensor(data, dtype, static_cast<int32_t>(shape.size()), shape.data());
    tensor.device = device;
    return tensor;
  }
};

// It also reads a List or a Shape.
class Array : public Object {
 public:
  static constexpr int32_t kTypeIndex = kTVMFFIArray;
  using Object::Object;

  static Array of(const std::vector<Any> &items) {
    std::vector<TVMFFIAny> views;
    for (const Any &item : items) views.push_back(item.raw());
    Array array;
    check(TenonArrayCreate(views.data(), static_cast<int64_t>(views.size()), &array.handle_));
    return array;
  }
  int64_t size() const {
    int64_t count = 0;
    check(TenonContainerSize(handle_, &count));
    return count;
  }
  // Throws IndexError.
  Any operator[](int64_t index) const {
    Any item;
    check(TenonArrayGet(handle_, index, item.out()));
    return item;
  }

 private:
  struct ReadItem {
    const Array *array;
    Any operator()(int64_t position) const { return (*array)[position]; }
  };

 public:
  detail::Cursor<ReadItem> begin() const { return {{this}, 0}; }
  detail::Cursor<ReadItem> end() const { return {{this}, size()}; }
};

// It also reads a Dict.
class Map : public Object {
 public:
  static constexpr int32_t kTypeIndex = kTVMFFIMap;
  using Object::Object;

  static Map of(const std::vector<std::pair<Any, Any>> &entries) {
    std::vector<TVMFFIAny> keys, values;
    for (const auto &[key, value] : entries) {
      keys.push_back(key.raw());
      values.push_back(value.raw());
    }
    Map map;
    auto count = static_cast<int64_t>(keys.size());
    check(TenonMapCreate(keys.data(), values.data(), count, &map.handle_));
    return map;
  }
  int64_t size() const {
    int64_t count = 0;
    check(TenonContainerSize(handle_, &count));
    return count;
  }
  Array keys() const {
    TVMFFIObjectHandle array = nullptr;
    check(TenonMapKeys(handle_, &array));
    return Array(array);
  }
  // Throws KeyError.
  Any operator[](const Any &key) const {
    Any value;
    check(TenonMapGet(handle_, &key.raw(), value.out()));
    return value;
  }

 private:
  struct ReadEntry {
    const Map *map;
    Array keys;
    std::pair<Any, Any> operator()(int64_t position) const {
      Any key = keys[position];
      return {key, (*map)[key]};
    }
  };

 public:
  // Its keys and values, as pairs.
  detail::Cursor<ReadEntry> begin() const { return {{this, keys()}, 0}; }
  detail::Cursor<ReadEntry> end() const { return {{this, Array()}, size()}; }
};

}  // namespace tenon

#include "convert.hpp"

#endif  // TENON_VALUES_HPP_

// The half of tenon.hpp that holds values: owning handles, errors, and conversions both ways.
#ifndef TENON_VALUES_HPP_
#define TENON_VALUES_HPP_

#if __cplusplus < 201703L
#error "Tenon's C++ headers need C++17: compile with -std=c++17"
#endif

#include <exception>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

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

// The element type that a C++ arithmetic type is stored as.
template <class T> constexpr DLDataType dtype_of() {
  static_assert(std::is_arithmetic_v<T>, "give this element type's DLDataType yourself");
  int code = std::is_same_v<std::remove_cv_t<T>, bool> ? 6
             : std::is_floating_point_v<T>             ? kDLFloat
             : std::is_signed_v<T>                     ? kDLInt
                                                       : kDLUInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * sizeof(T)), 1};
}

// A borrowed tensor. As a parameter it takes both tensor objects and bare `DLTensor*`.
class TensorView {
 public:
  TensorView(const DLTensor &tensor) noexcept : tensor_(&tensor) {}
  const DLTensor *operator->() const noexcept { return tensor_; }
  const DLTensor &operator*() const noexcept { return *tensor_; }
  // The number of elements.
  int64_t size() const noexcept { return TenonDLTensorCount(tensor_); }
  // The elements, on the tensor's device. Throws unless they are contiguous and of type `T`.
  template <class T> T *data() const {
    DLDataType dtype = dtype_of<T>();
    if (memcmp(&dtype, &tensor_->dtype, sizeof dtype)) {
      throw Error("TypeError",
                  "the tensor must have dtype " + name(dtype) + ", not " + name(tensor_->dtype));
    }
    if (!TenonDLTensorIsContiguous(tensor_)) {
      throw Error("ValueError", "the tensor must be contiguous");
    }
    return static_cast<T *>(TenonDLTensorData(tensor_));
  }

 private:
  static std::string name(DLDataType dtype) {
    Any text;
    check(TVMFFIDataTypeToString(&dtype, text.out()));
    return text.as<std::string>();
  }
  const DLTensor *tensor_;
};

class Tensor : public Object {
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
    DLTensor view = describe(const_cast<std::remove_cv_t<T> *>(data), dtype_of<T>(), shape, device);
    Tensor tensor;
    uint64_t flags = std::is_const_v<T> ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    check(TenonTensorWrap(&view, flags, nullptr, nullptr, &tensor.handle_));
    return tensor;
  }

  operator TensorView() const { return **this; }
  const DLTensor *operator->() const { return &**this; }
  const DLTensor &operator*() const {
    if (!handle_) throw Error("ValueError", "the tensor is null");
    return *TVMFFITensorGetDLTensorPtr(handle_);
  }
  int64_t size() const { return TensorView(**this).size(); }
  template <class T> T *data() const { return TensorView(**this).data<T>(); }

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
};

namespace detail {

template <class T> const char *type_name() {
  if constexpr (std::is_void_v<T>) return "None";
  else if constexpr (std::is_same_v<T, bool>) return "bool";
  else if constexpr (std::is_integral_v<T>) return "int";
  else if constexpr (std::is_floating_point_v<T>) return "float";
  else if constexpr (is_string<T> || std::is_same_v<T, const char *>) return "ffi.String";
  else if constexpr (std::is_same_v<T, void *>) return "void*";
  else if constexpr (std::is_same_v<T, DLDataType>) return "DataType";
  else if constexpr (std::is_same_v<T, DLDevice>) return "Device";
  else if constexpr (std::is_same_v<T, TensorView>) return "ffi.Tensor";
  else if constexpr (std::is_base_of_v<Object, T>) {
    return TVMFFIGetTypeInfo(T::kTypeIndex)->type_key.data;
  } else return "Any";
}

// What cannot be passed as it stands becomes a value that owns a copy.
template <class T> decltype(auto) hold(const T &value) {
  if constexpr (is_string<T> || is_uint64<T>) return Any(value);
  else if constexpr (is_optional<T>) return value ? Any(*value) : Any();
  else return (value);
}

template <class T> TVMFFIAny view(const T &value) {
  if constexpr (std::is_same_v<T, Any>) return value.raw();
  else if constexpr (std::is_same_v<T, TVMFFIAny>) return value;
  else if constexpr (std::is_same_v<T, std::nullptr_t>) return TenonAnyNone();
  else if constexpr (std::is_same_v<T, std::nullopt_t>) return TenonAnyNone();
  else if constexpr (std::is_same_v<T, bool>) return TenonAnyBool(value);
  else if constexpr (std::is_integral_v<T>) return TenonAnyInt(static_cast<int64_t>(value));
  else if constexpr (std::is_floating_point_v<T>) return TenonAnyFloat(double(value));
  else if constexpr (std::is_convertible_v<T, const char *>) return TenonAnyString(value);
  else if constexpr (std::is_same_v<T, void *>) return TenonAnyPointer(value);
  else if constexpr (std::is_same_v<T, DLDataType>) return TenonAnyDataType(value);
  else if constexpr (std::is_same_v<T, DLDevice>) return TenonAnyDevice(value);
  else if constexpr (std::is_same_v<T, DLTensor>) return TenonAnyDLTensor(&value);
  else if constexpr (std::is_convertible_v<T, const DLTensor *>) return TenonAnyDLTensor(value);
  else if constexpr (std::is_same_v<T, TensorView>) return TenonAnyDLTensor(&*value);
  else {
    static_assert(std::is_base_of_v<Object, T>, "this type cannot be passed to a function");
    return TenonAnyObject(value.handle());
  }
}

[[noreturn]] inline void refuse(const char *kind, int argument, const std::string &why) {
  std::string subject = argument < 0 ? "the value" : "argument " + std::to_string(argument);
  throw Error(kind, subject + " " + why);
}

// Whether the handle class for the type `wanted` can hold an object of the type `found`.
constexpr bool accepts(int32_t wanted, int32_t found) {
  // A type with no fixed index, such as Stream, is checked by the C functions that take it.
  if (wanted == kTVMFFIObject) return found >= kTVMFFIObject;
  if (wanted == kTVMFFIArray && (found == kTVMFFIList || found == kTVMFFIShape)) return true;
  return found == wanted || (wanted == kTVMFFIMap && found == kTVMFFIDict);
}

template <class T> T cast(const TVMFFIAny &value, int argument) {
  const TVMFFIAny any = tenon_detail_resolve(&value);
  [[maybe_unused]] bool is_int = any.type_index == kTVMFFIInt || any.type_index == kTVMFFIBool;
  if constexpr (std::is_same_v<T, Any>) {
    return Any(any);
  } else if constexpr (is_optional<T>) {
    if (any.type_index == kTVMFFINone) return std::nullopt;
    return cast<typename T::value_type>(value, argument);
  } else if constexpr (std::is_same_v<T, bool>) {
    if (is_int) return any.v_int64 != 0;
  } else if constexpr (std::is_integral_v<T>) {
    T narrow = static_cast<T>(any.v_int64);
    bool fits = static_cast<int64_t>(narrow) == any.v_int64 && (narrow > 0) == (any.v_int64 > 0);
    if (is_int && fits) return narrow;
    if (is_int) refuse("ValueError", argument, "is out of range: " + std::to_string(any.v_int64));
    if (any.type_index == kTVMFFIBigInt) {
      size_t count;
      const uint64_t *words = tenon_detail_words(&any, &count);
      if (is_uint64<T> && count == 2 && words[1] == 0) return static_cast<T>(words[0]);
      refuse("ValueError", argument, "is out of range");
    }
  } else if constexpr (std::is_floating_point_v<T>) {
    if (any.type_index == kTVMFFIFloat) return static_cast<T>(any.v_float64);
    if (is_int) return static_cast<T>(any.v_int64);
    if (any.type_index == kTVMFFIBigInt) {
      double nearest = tenon_detail_big_to_double(&any);
      if (!__builtin_isinf(nearest)) return static_cast<T>(nearest);
      refuse("ValueError", argument, "is too large for a float");
    }
  } else if constexpr (is_string<T>) {
    if (TVMFFIByteArray found = TenonAnyGetText(&value); found.data) return T(text(found));
  } else if constexpr (std::is_same_v<T, void *>) {
    if (any.type_index == kTVMFFIOpaquePtr || any.type_index == kTVMFFINone) return any.v_ptr;
  } else if constexpr (std::is_same_v<T, DLDataType>) {
    if (any.type_index == kTVMFFIDataType) return any.v_dtype;
  } else if constexpr (std::is_same_v<T, DLDevice>) {
    if (any.type_index == kTVMFFIDevice) return any.v_device;
  } else if constexpr (std::is_same_v<T, TensorView>) {
    if (const DLTensor *tensor = TenonAnyGetTensor(&any)) {
      int64_t count = TenonDLTensorCount(tensor);
      if (count == 0 || (count > 0 && tensor->data)) return *tensor;
      refuse("ValueError", argument,
             count < 0 ? "has an invalid shape" : "has elements but NULL data");
    }
  } else {
    static_assert(std::is_base_of_v<Object, T>, "a value cannot be converted to this type");
    if (accepts(T::kTypeIndex, any.type_index)) {
      TVMFFIObjectIncRef(any.v_obj);
      return T(any.v_obj);
    }
  }
  std::string found(text(tenon_detail_type_name(any.type_index)));
  refuse("TypeError", argument, "must be " + std::string(type_name<T>()) + ", not " + found);
}

}  // namespace detail
}  // namespace tenon

#endif  // TENON_VALUES_HPP_

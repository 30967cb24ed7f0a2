// Owning handles, errors and values of any type. Part of tenon.hpp.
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

#include "tenon.h"

namespace tenon {

namespace detail {

inline std::string_view text(TVMFFIByteArray bytes) { return {bytes.data, bytes.size}; }
inline TVMFFIByteArray bytes(std::string_view text) { return {text.data(), text.size()}; }

template <class T> constexpr bool is_optional = false;
template <class T> constexpr bool is_optional<std::optional<T>> = true;
template <class T>
constexpr bool is_string = std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;
template <class T> constexpr bool is_uint64 = std::is_unsigned_v<T> && sizeof(T) == 8;

// The conversions, which convert.hpp defines.
template <class T> decltype(auto) hold(const T &value);
template <class T> TVMFFIAny view(const T &value);
template <class T> T cast(const TVMFFIAny &value, int argument = -1);

}  // namespace detail

class Any;

// A counted reference to an object, or null. It is the base of every handle class.
//
// `create`, `call`, `get` and `set` reach the classes that a library has registered. A missing
// method or field is an AttributeError that lists the right names.
class Object {
 public:
  // The type index that a value must have to convert to this class. Here, any object's will do.
  static constexpr int32_t kTypeIndex = kTVMFFIObject;

  // A null handle.
  Object() = default;
  // Takes over a reference that the caller owns, such as one that a C function gave.
  explicit Object(TVMFFIObjectHandle owned) noexcept : handle_(owned) {}
  // Shares the object.
  Object(const Object &other) noexcept : handle_(other.handle_) {
    if (handle_) TVMFFIObjectIncRef(handle_);
  }
  // Takes the reference of `other`, which becomes null.
  Object(Object &&other) noexcept : handle_(other.release()) {}
  // Releases the current object, and refers to that of `other`.
  Object &operator=(Object other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  // Releases the reference.
  ~Object() {
    if (handle_) TVMFFIObjectDecRef(handle_);
  }

  // Whether it refers to an object.
  explicit operator bool() const noexcept { return handle_ != nullptr; }
  // The handle to pass to a C function. It is borrowed.
  TVMFFIObjectHandle handle() const noexcept { return handle_; }
  // Gives the reference to the caller, who must release it, and becomes null.
  TVMFFIObjectHandle release() noexcept { return std::exchange(handle_, nullptr); }

  // Calls the constructor of the registered class `type_key`.
  template <class... Args> static Object create(const std::string &type_key, const Args &...args);
  // Calls a method of this object.
  template <class... Args> Any call(const std::string &method, const Args &...args) const;
  // Reads a field.
  inline Any get(const std::string &field) const;
  // Writes a field, after converting `value` to the field's type.
  inline void set(const std::string &field, const Any &value) const;
  // The name of the object's type, such as "ffi.Tensor".
  inline std::string_view type_key() const;

 protected:
  // The reference that this handle owns.
  TVMFFIObjectHandle handle_ = nullptr;
};

// What every failure throws. Thrown from an exported function or a callback, it reaches the caller.
class Error : public std::exception {
 public:
  // A new error, with a backtrace. `kind` is named as Python's exceptions are: "ValueError".
  Error(std::string_view kind, std::string_view message) {
    TVMFFIByteArray kind_bytes = detail::bytes(kind);
    TVMFFIByteArray message_bytes = detail::bytes(message);
    const TVMFFIByteArray *backtrace = TVMFFIBacktrace(nullptr, 0, nullptr, 0);
    TVMFFIObjectHandle error = nullptr;
    int status = TVMFFIErrorCreate(&kind_bytes, &message_bytes, backtrace, &error);
    if (status != 0) throw std::bad_alloc();
    object_ = Object(error);
  }
  // Wraps an error object, such as one from `TenonErrorTake`.
  explicit Error(Object error) noexcept : object_(std::move(error)) {}
  // Shares the error object. A move copies too, so that no `Error` is ever null.
  Error(const Error &) = default;
  // Shares the error object.
  Error &operator=(const Error &) = default;

  // The kind, such as "ValueError".
  std::string_view kind() const noexcept { return detail::text(cell().kind); }
  // The message, without the kind.
  std::string_view message() const noexcept { return detail::text(cell().message); }
  // The message, as a C string.
  const char *what() const noexcept override { return cell().message.data; }
  // The causes and the traceback, then "Kind: message".
  std::string format() const;
  // The error object, to pass to a C function. It is borrowed.
  TVMFFIObjectHandle handle() const noexcept { return object_.handle(); }

 private:
  const TVMFFIErrorCell &cell() const noexcept { return *TVMFFIErrorGetCellPtr(handle()); }

  Object object_;
};

// Throws the raised error if a C function's status is not 0.
inline void check(int status) {
  if (status == 0) return;
  // -2 means that the host language has an error pending, as after a Python signal handler.
  if (status == -2) throw Error("EnvErrorAlreadySet", "the host language holds the error");
  Object error(TenonErrorTake());
  if (!error) throw Error("RuntimeError", "a function failed without raising an error");
  throw Error(std::move(error));
}

// A value of any type, which owns its string or object.
class Any {
 public:
  // None.
  Any() noexcept {
    // GCC 8 would take `= default` for deleted.
  }
  // A bare tensor is held as a pointer, so a temporary one is refused.
  Any(const DLTensor &&) = delete;
  // Converts a value of any type that a function can take. A string is copied, and an object is
  // shared. A `DLTensor` is held as a pointer, and must outlive this value.
  template <class T> Any(const T &value) {
    if constexpr (detail::is_string<T>) {
      TVMFFIByteArray text = detail::bytes(value);
      check(TVMFFIStringFromByteArray(&text, &raw_));
    } else if constexpr (detail::is_uint64<T>) {
      set_uint64(value);
    } else {
      const auto &held = detail::hold(value);
      TVMFFIAny view = detail::view(held);
      check(TVMFFIAnyViewToOwnedAny(&view, &raw_));
    }
  }
  // Copies the value. An object is shared.
  Any(const Any &other) noexcept : raw_(other.raw_) {
    if (raw_.type_index >= kTVMFFIObject) TVMFFIObjectIncRef(raw_.v_obj);
  }
  // Takes the value of `other`, which becomes None.
  Any(Any &&other) noexcept : raw_(other.release()) {}
  // Releases the current value, and takes that of `other`.
  Any &operator=(Any other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  // Releases the value.
  ~Any() {
    if (raw_.type_index >= kTVMFFIObject) TVMFFIObjectDecRef(raw_.v_obj);
  }

  // Converts the value to `T`. Throws TypeError for another type, and ValueError for an integer
  // that `T` cannot hold. A `std::string_view` or a `TensorView` borrows from this value.
  template <class T> T as() const { return detail::cast<T>(raw_); }
  // Whether the value is None.
  bool is_none() const noexcept { return raw_.type_index == kTVMFFINone; }
  // The value to pass to a C function. It is borrowed.
  const TVMFFIAny &raw() const noexcept { return raw_; }
  // Resets the value to None, and gives its address for a C function to write a result to.
  TVMFFIAny *out() noexcept {
    *this = Any();
    return &raw_;
  }
  // Gives the value to the caller, who must release it, and becomes None.
  TVMFFIAny release() noexcept { return std::exchange(raw_, TenonAnyNone()); }

 private:
  // One that `int64_t` cannot hold becomes a BigInt, whose second word keeps it positive.
  void set_uint64(uint64_t value) {
    if (value <= uint64_t{INT64_MAX}) {
      raw_ = TenonAnyInt(static_cast<int64_t>(value));
      return;
    }
    const uint64_t words[] = {value, 0};
    TVMFFIByteArray bytes = {reinterpret_cast<const char *>(words), sizeof words};
    check(TVMFFIBigIntFromByteArray(&bytes, &raw_));
  }

  TVMFFIAny raw_ = TenonAnyNone();
};

inline std::string Error::format() const {
  Any text;
  check(TenonErrorFormat(handle(), text.out()));
  return text.as<std::string>();
}

}  // namespace tenon

#endif  // TENON_VALUES_HPP_

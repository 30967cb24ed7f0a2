// Devices for C++17: streams, events, graphs and a capture scope. tenon.hpp includes it, and
// device.h has the contract of each function beneath it.
#ifndef TENON_DEVICE_HPP_
#define TENON_DEVICE_HPP_

#include <limits>

#include "tenon.hpp"

namespace tenon {

// `TENON_DEVICE`'s device, or else the first GPU, or else the CPU.
inline DLDevice default_device() {
  DLDevice device;
  check(TenonDeviceDefault(&device));
  return device;
}

// In bytes. `used` and `cached` are Tenon's own share.
struct MemoryInfo {
  int64_t total, free, used, cached, cache_limit;
};

inline MemoryInfo memory_info(DLDevice device) {
  TVMFFIObjectHandle handle = nullptr;
  check(TenonDeviceMemoryInfo(device.device_type, device.device_id, &handle));
  Object sizes(handle);
  auto get = [&](const char *name) {
    TVMFFIAny key = TenonAnyString(name), size;
    check(TenonMapGet(handle, &key, &size));
    return size.v_int64;
  };
  return {get("total"), get("free"), get("used"), get("cached"), get("cache_limit")};
}

inline void set_cache_limit(DLDevice device, int64_t bytes) {
  check(TenonDeviceSetCacheLimit(device.device_type, device.device_id, bytes));
}

inline void release_cache(DLDevice device) {
  check(TenonDeviceReleaseCache(device.device_type, device.device_id));
}

// Lets `device` use the memory of device `peer_id`. False if the hardware cannot.
inline bool enable_peer_access(DLDevice device, int32_t peer_id) {
  int32_t is_enabled = 0;
  check(TenonDeviceEnablePeerAccess(device.device_type, device.device_id, peer_id, &is_enabled));
  return is_enabled;
}

// A point in a stream's work, set by `Stream::record`.
class Event : public Object {
 public:
  using Object::Object;

  static Event create(DLDevice device) {
    Event event;
    check(TenonEventCreate(device.device_type, device.device_id, &event.handle_));
    return event;
  }
  void synchronize() const { check(TenonEventSynchronize(handle_)); }
  // The driver's handle, to wait for or query.
  void *native() const {
    void *answer = nullptr;
    check(TenonEventGetNative(handle_, &answer));
    return answer;
  }
  bool is_done() const {
    int32_t answer = 0;
    check(TenonEventIsDone(handle_, &answer));
    return answer;
  }
  // Waits for both, and gives the milliseconds from this one to `end`.
  double elapsed(const Event &end) const {
    double milliseconds = 0;
    check(TenonEventElapsed(handle_, end.handle_, &milliseconds));
    return milliseconds;
  }
};

namespace detail {

// `value` as an `Element`. A floating type rounds it, and any other must hold it exactly.
template <class Element, class Number> Element to_element(Number value) {
  if constexpr (std::is_integral_v<Element>) {
    using Limits = std::numeric_limits<Element>;
    auto wide = static_cast<long double>(value);
    bool is_in_range = wide >= Limits::min() && wide <= Limits::max();
    if (!is_in_range || static_cast<Element>(value) != wide) {
      throw Error("ValueError", "a tensor of " + dtype_name(dtype_of<Element>()) +
                                    " cannot hold " + std::to_string(value));
    }
  }
  if constexpr (is_float16<Element>) return Element(static_cast<float>(value));
  else return static_cast<Element>(value);
}

// Whether a fill takes a `T` for the bytes of an element of this dtype, and not for a number.
template <class T> bool is_bit_pattern(DLDataType dtype) {
  if constexpr (!has_dtype<T>) return true;
  else if (dtype == dtype_of<T>()) return true;
  else if (!std::is_unsigned_v<T> || 8 * sizeof(T) != size_t{dtype.bits} * dtype.lanes) return false;
  bool is_integer = dtype.code == kDLInt || dtype.code == kDLUInt || dtype == dtype_of<bool>();
  return !(is_integer && dtype.lanes == 1) && dtype != dtype_of<float>() &&
         dtype != dtype_of<double>();
}

}  // namespace detail

// Work may not be done when these return: read results after `synchronize`.
class Stream : public Object {
 public:
  using Object::Object;

  static Stream create(DLDevice device) {
    Stream stream;
    check(TenonStreamCreate(device.device_type, device.device_id, &stream.handle_));
    return stream;
  }
  // A lower priority is more urgent, and 0 is the default.
  static Stream create(DLDevice device, int32_t priority) {
    Stream stream;
    check(TenonStreamCreateWithPriority(device.device_type, device.device_id, priority,
                                        &stream.handle_));
    return stream;
  }
  // A framework's stream, which must outlive the result and its copies.
  static Stream wrap(DLDevice device, TVMFFIStreamHandle native) {
    Stream stream;
    check(TenonStreamWrap(device.device_type, device.device_id, native, nullptr, nullptr,
                          &stream.handle_));
    return stream;
  }

  DLDevice device() const {
    DLDevice answer;
    check(TenonStreamGetDevice(handle_, &answer));
    return answer;
  }
  TVMFFIStreamHandle native() const {
    TVMFFIStreamHandle answer = nullptr;
    check(TenonStreamGetNative(handle_, &answer));
    return answer;
  }
  void synchronize() const { check(TenonStreamSynchronize(handle_)); }
  bool is_idle() const {
    int32_t answer = 0;
    check(TenonStreamIsIdle(handle_, &answer));
    return answer;
  }

  // In a capture, these two fork and join.
  void record(const Event &event) const { check(TenonEventRecord(event.handle(), handle_)); }
  void wait(const Event &event) const { check(TenonStreamWaitEvent(handle_, event.handle())); }

  // Uninitialised memory in this stream's order, which is reused with no wait for the device.
  Tensor empty(const std::vector<int64_t> &shape, DLDataType dtype) const {
    DLTensor prototype =
        TenonDLTensor(nullptr, dtype, static_cast<int32_t>(shape.size()), shape.data());
    prototype.device = device();
    TVMFFIObjectHandle tensor = nullptr;
    check(TenonStreamEmpty(handle_, &prototype, &tensor));
    return Tensor(tensor);
  }
  // Orders this stream after the work on `tensor`, and gives the tensor to export to its users.
  Tensor claim(const Tensor &tensor) const {
    TVMFFIObjectHandle claimed = nullptr;
    check(TenonStreamClaim(handle_, tensor.handle(), &claimed));
    return Tensor(claimed);
  }

  // Gives every element a number, converted to the tensor's dtype; an integer dtype must hold it
  // exactly. A struct gives its bytes, and so does an unsigned integer of the element's size where
  // C++ has no built-in type for the dtype.
  template <class T> void fill(const Tensor &tensor, const T &value) const {
    static_assert(std::is_trivially_copyable_v<T>);
    if (detail::is_bit_pattern<T>(tensor.dtype())) {
      check(TenonStreamFill(handle_, tensor.handle(), &value, sizeof value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      auto fill_as = [&](auto zero) { fill(tensor, detail::to_element<decltype(zero)>(value)); };
      dispatch<float, double, float16, bfloat16, bool, int8_t, int16_t, int32_t, int64_t, uint8_t,
               uint16_t, uint32_t, uint64_t>(tensor.dtype(), fill_as);
    } else if constexpr (detail::has_dtype<T>) {
      throw Error("TypeError", "cannot fill a tensor of " + detail::dtype_name(tensor.dtype()) +
                                   " with a " + detail::dtype_name(dtype_of<T>()));
    }
  }
  // A copy in this stream's order. Pageable memory may be changed as soon as this returns.
  Tensor upload(const Tensor &tensor) const {
    TVMFFIObjectHandle copy = nullptr;
    check(TenonStreamUpload(handle_, tensor.handle(), &copy));
    return Tensor(copy);
  }
  // A copy on the CPU, made after the tensor's last write. It waits.
  Tensor download(const Tensor &tensor) const {
    TVMFFIObjectHandle copy = nullptr;
    check(TenonStreamDownload(handle_, tensor.handle(), &copy));
    return Tensor(copy);
  }
  void copy(const Tensor &from, const Tensor &to) const {
    check(TenonStreamCopy(handle_, from.handle(), to.handle()));
  }
  // Calls a function that launches its work on this stream.
  template <class... Args> Any call(const Function &function, const Args &...args) const {
    auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TenonStreamCall(handle_, function.handle(), views, count, result);
    };
    return detail::call_with(callee, detail::hold(args)...);
  }
  // The same on host tensors, which go to the device and come back. It waits.
  template <class... Args> Any call_staged(const Function &function, const Args &...args) const {
    auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TenonStreamCallStaged(handle_, function.handle(), views, nullptr, count, result);
    };
    return detail::call_with(callee, detail::hold(args)...);
  }
};

class Graph : public Object {
 public:
  using Object::Object;

  void launch(const Stream &stream) const { check(TenonGraphLaunch(handle_, stream.handle())); }
  // The driver's handle. It is null on the CPU.
  void *native() const {
    void *answer = nullptr;
    check(TenonGraphGetNative(handle_, &answer));
    return answer;
  }
};

// Records what this thread gives to the stream, until `end`. Leaving its scope before that, by an
// exception or otherwise, abandons the capture and leaves the stream usable.
class Capture {
 public:
  explicit Capture(Stream stream) : stream_(std::move(stream)) {
    check(TenonGraphBegin(stream_.handle()));
  }
  // The new graph has its temporaries in the same memory as `share`.
  Capture(Stream stream, const Graph &share) : stream_(std::move(stream)) {
    check(TenonGraphBeginSharing(stream_.handle(), share.handle()));
  }
  Capture(const Capture &) = delete;
  Capture &operator=(const Capture &) = delete;
  ~Capture() {
    if (stream_) TenonGraphEnd(stream_.handle(), nullptr);
  }

  [[nodiscard]] Graph end() {
    if (!stream_) throw Error("RuntimeError", "the capture has already ended");
    TVMFFIObjectHandle graph = nullptr;
    check(TenonGraphEnd(std::exchange(stream_, Stream()).handle(), &graph));
    return Graph(graph);
  }

 private:
  Stream stream_;
};

}  // namespace tenon

#include "launch.hpp"

#endif  // TENON_DEVICE_HPP_

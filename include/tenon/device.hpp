// Devices for C++17: streams, events, graphs and a capture scope. tenon.hpp includes it, and
// device.h has the contract of each function beneath it.
#ifndef TENON_DEVICE_HPP_
#define TENON_DEVICE_HPP_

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

  // Gives every element the bytes of `value`.
  template <class T> void fill(const Tensor &tensor, const T &value) const {
    static_assert(std::is_trivially_copyable_v<T>);
    check(TenonStreamFill(handle_, tensor.handle(), &value, sizeof value));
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
};

// Records what this thread gives to the stream, until `end`. Leaving its scope before that, by an
// exception or otherwise, abandons the capture and leaves the stream usable.
class Capture {
 public:
  explicit Capture(Stream stream) : stream_(std::move(stream)) {
    check(TenonGraphBegin(stream_.handle()));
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

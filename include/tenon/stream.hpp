// Streams, events and graphs. Part of tenon.hpp; device.h has each function's full contract.
#ifndef TENON_STREAM_HPP_
#define TENON_STREAM_HPP_

#include <limits>

#include "function.hpp"

namespace tenon {

// A point in a stream's work, set by `Stream::record`.
class Event : public Object {
 public:
  using Object::Object;

  // Creates an event, which counts as done until it is recorded.
  static Event create(DLDevice device) {
    Event event;
    check(TenonEventCreate(device.device_type, device.device_id, &event.handle_));
    return event;
  }
  // Waits until the recorded work is done.
  void synchronize() const { check(TenonEventSynchronize(handle_)); }
  // The driver's handle, such as a `CUevent`, to wait for or query.
  void *native() const {
    void *answer = nullptr;
    check(TenonEventGetNative(handle_, &answer));
    return answer;
  }
  // Whether the recorded work is done. It does not wait.
  bool is_done() const {
    int32_t answer = 0;
    check(TenonEventIsDone(handle_, &answer));
    return answer;
  }
  // Waits for both events, and gives the milliseconds from this one to `end`.
  double elapsed(const Event &end) const {
    double milliseconds = 0;
    check(TenonEventElapsed(handle_, end.handle_, &milliseconds));
    return milliseconds;
  }
};

namespace detail {

// Converts a number to an element. A floating type rounds it, and any other must hold it exactly.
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

// Whether the dtype is a scalar integer, a bool, `float` or `double`.
inline bool is_built_in(DLDataType dtype) {
  if (dtype.code == kDLInt || dtype.code == kDLUInt) return dtype.lanes == 1;
  return dtype == dtype_of<bool>() || dtype == dtype_of<float>() || dtype == dtype_of<double>();
}

// Whether a fill of this dtype copies the bytes of a `T` as they are, with no conversion.
template <class T> bool is_bit_pattern([[maybe_unused]] DLDataType dtype) {
  if constexpr (has_dtype<T>) {
    if (dtype == dtype_of<T>()) return true;
    bool is_same_size = 8 * sizeof(T) == size_t{dtype.bits} * dtype.lanes;
    return std::is_unsigned_v<T> && is_same_size && !is_built_in(dtype);
  } else {
    return true;
  }
}

}  // namespace detail

// A queue of work on one device. On a GPU, work may not be done when its function returns: read
// results after `synchronize`. A stream keeps the tensors that it is given alive until then.
class Stream : public Object {
 public:
  using Object::Object;

  // Creates a stream, which has no order with any other. Its last release waits for its work.
  static Stream create(DLDevice device) {
    Stream stream;
    check(TenonStreamCreate(device.device_type, device.device_id, &stream.handle_));
    return stream;
  }
  // Creates a stream with a priority. A lower one is more urgent, and 0 is the default.
  static Stream create(DLDevice device, int32_t priority) {
    Stream stream;
    check(TenonStreamCreateWithPriority(device.device_type, device.device_id, priority,
                                        &stream.handle_));
    return stream;
  }
  // Wraps a framework's stream, which must outlive the result and its copies.
  static Stream wrap(DLDevice device, TVMFFIStreamHandle native) {
    Stream stream;
    check(TenonStreamWrap(device.device_type, device.device_id, native, nullptr, nullptr,
                          &stream.handle_));
    return stream;
  }

  // The stream's device.
  DLDevice device() const {
    DLDevice answer;
    check(TenonStreamGetDevice(handle_, &answer));
    return answer;
  }
  // The driver's handle, such as a `CUstream`. It lives as long as this stream.
  TVMFFIStreamHandle native() const {
    TVMFFIStreamHandle answer = nullptr;
    check(TenonStreamGetNative(handle_, &answer));
    return answer;
  }
  // Waits for all of the stream's work.
  void synchronize() const { check(TenonStreamSynchronize(handle_)); }
  // Whether all of the stream's work is done. It does not wait.
  bool is_idle() const {
    int32_t answer = 0;
    check(TenonStreamIsIdle(handle_, &answer));
    return answer;
  }

  // Makes `event` stand for the stream's work so far.
  void record(const Event &event) const { check(TenonEventRecord(event.handle(), handle_)); }
  // Orders the stream's later work after `event`. In a capture, this forks or joins.
  void wait(const Event &event) const { check(TenonStreamWaitEvent(handle_, event.handle())); }

  // Allocates uninitialised stream-ordered memory: Tenon orders its uses across streams, and reuses
  // it with no wait for the device.
  Tensor empty(const std::vector<int64_t> &shape, DLDataType dtype) const {
    DLTensor prototype = detail::describe_tensor(nullptr, dtype, shape, device());
    TVMFFIObjectHandle tensor = nullptr;
    check(TenonStreamEmpty(handle_, &prototype, &tensor));
    return Tensor(tensor);
  }
  // Hands `tensor` to outside code that works on this stream: orders the stream after Tenon's work
  // on the tensor, and gives the tensor to export.
  Tensor claim(const Tensor &tensor) const {
    TVMFFIObjectHandle claimed = nullptr;
    check(TenonStreamClaim(handle_, tensor.handle(), &claimed));
    return Tensor(claimed);
  }

  // Sets every element to `value`. A number is converted to the tensor's dtype, and an integer
  // dtype must hold it exactly. The bytes of a struct are copied as they are. So are those of an
  // unsigned integer of the element's size, if C++ has no built-in type for the dtype.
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
  // Queues a copy to a new stream-ordered tensor. A source in pageable host memory may be changed
  // as soon as this returns.
  Tensor upload(const Tensor &tensor) const {
    TVMFFIObjectHandle copy = nullptr;
    check(TenonStreamUpload(handle_, tensor.handle(), &copy));
    return Tensor(copy);
  }
  // Copies a tensor to a new one on the CPU, after its last write, and waits for the copy.
  Tensor download(const Tensor &tensor) const {
    TVMFFIObjectHandle copy = nullptr;
    check(TenonStreamDownload(handle_, tensor.handle(), &copy));
    return Tensor(copy);
  }
  // Queues a copy between tensors of equal shape and dtype, with any strides and on any devices.
  void copy(const Tensor &from, const Tensor &to) const {
    check(TenonStreamCopy(handle_, from.handle(), to.handle()));
  }
  // Calls a function with this stream as the environment's, so that it launches its work here.
  template <class... Args> Any call(const Function &function, const Args &...args) const {
    auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TenonStreamCall(handle_, function.handle(), views, count, result);
    };
    return detail::call_with(callee, detail::hold(args)...);
  }
  // As `call`, on host tensors: copies them to the device, calls, waits, and copies results back.
  template <class... Args> Any call_staged(const Function &function, const Args &...args) const {
    auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TenonStreamCallStaged(handle_, function.handle(), views, nullptr, count, result);
    };
    return detail::call_with(callee, detail::hold(args)...);
  }
};

// A stream's work that a `Capture` has recorded. It keeps the tensors that it uses alive.
class Graph : public Object {
 public:
  using Object::Object;

  // Queues the recorded work on any stream of the graph's device.
  void launch(const Stream &stream) const { check(TenonGraphLaunch(handle_, stream.handle())); }
  // The driver's handle, such as a `CUgraphExec`. It is null on the CPU.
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
  // Begins a capture.
  explicit Capture(Stream stream) : stream_(std::move(stream)) {
    check(TenonGraphBegin(stream_.handle()));
  }
  // Begins a capture whose graph keeps its temporaries in the same memory as those of `share`.
  Capture(Stream stream, const Graph &share) : stream_(std::move(stream)) {
    check(TenonGraphBeginSharing(stream_.handle(), share.handle()));
  }
  // A capture cannot be copied.
  Capture(const Capture &) = delete;
  // A capture cannot be assigned.
  Capture &operator=(const Capture &) = delete;
  // Abandons the capture, unless it has ended.
  ~Capture() {
    if (stream_) TenonGraphEnd(stream_.handle(), nullptr);
  }

  // Ends the capture, and gives its graph. The capture is over even if this throws.
  [[nodiscard]] Graph end() {
    if (!stream_) throw Error("RuntimeError", "the capture has already ended");
    Stream stream = std::exchange(stream_, Stream());
    TVMFFIObjectHandle graph = nullptr;
    check(TenonGraphEnd(stream.handle(), &graph));
    return Graph(graph);
  }

 private:
  Stream stream_;
};

}  // namespace tenon

#endif  // TENON_STREAM_HPP_

// Stand-ins for upstream's C++ value classes, and the way from C++ into Rust.
//
// Each class has upstream's name, size and way of being passed, which is all that a caller's
// compiled code can see, and none of its behaviour. Only what is marked TENON_EXPORT is exported.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <type_traits>
#include <utility>

#define TENON_EXPORT __attribute__((visibility("default")))

namespace tenon {

// TVMFFIAny, borrowed.
struct View {
  int32_t type_index = 0;
  uint32_t length = 0;
  union {
    int64_t integer = 0;
    void* pointer;
  };
};

// TVMFFIObject.
struct Header {
  uint64_t counts;
  int32_t type_index;
  uint32_t padding;
  void (*deleter)(void* object, int flags);
};

enum : int32_t { kInt = 1, kBool = 2, kRawStr = 8, kFirstObject = 64, kModule = 73 };

inline View view(int64_t integer) { return {kInt, 0, {integer}}; }
inline View view(bool flag) { return {kBool, 0, {flag}}; }
inline View view(const char* text) { return {kRawStr, 0, {reinterpret_cast<int64_t>(text)}}; }
inline View view(const Header* object) {
  return {object ? object->type_index : 0, 0, {reinterpret_cast<int64_t>(object)}};
}

}  // namespace tenon

extern "C" {
int TVMFFIObjectIncRef(void* object);
int TVMFFIObjectDecRef(void* object);
int TVMFFIAnyViewToOwnedAny(const tenon::View* view, tenon::View* out);
int TVMFFIFunctionCall(void* function, const tenon::View* args, int32_t count, tenon::View* result);
void TVMFFIErrorMoveFromRaised(void** out);
void TVMFFIErrorSetRaised(void* error);
void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* message);
void TVMFFIErrorSetRaisedFromCStrParts(const char* kind, const char** parts, int32_t count);
}

namespace tvm::ffi {

// Also stands for String, Bytes and their Optionals wherever they are only returned.
class Any {
 public:
  Any() = default;
  Any(Any&& other) noexcept : value(other.release()) {}
  ~Any() {
    if (value.type_index >= tenon::kFirstObject) TVMFFIObjectDecRef(value.pointer);
  }
  tenon::View release() { return std::exchange(value, {}); }

  tenon::View value;
};

class String : public Any {};

// Also stands for any other reference, or its Optional, wherever that is only returned.
class ObjectRef {
 public:
  ObjectRef() = default;
  // Takes over an object or None.
  explicit ObjectRef(Any&& any) : object(static_cast<tenon::Header*>(any.release().pointer)) {}
  ObjectRef(const ObjectRef& other) : object(other.object) { TVMFFIObjectIncRef(object); }
  ObjectRef& operator=(const ObjectRef&) = delete;
  ~ObjectRef() { TVMFFIObjectDecRef(object); }

  tenon::Header* object = nullptr;
};

class TENON_EXPORT Error : public ObjectRef, public std::exception {
 public:
  const char* what() const noexcept override {
    struct Start {
      tenon::Header header;
      const char* kind;
      size_t kind_size;
      const char* message;
    };
    return reinterpret_cast<const Start*>(object)->message;
  }
};

static_assert(sizeof(Any) == 16 && sizeof(ObjectRef) == 8 && sizeof(Error) == 16);

}  // namespace tvm::ffi

namespace tenon {

inline View view(const tvm::ffi::Any& any) { return any.value; }
inline View view(const tvm::ffi::ObjectRef& ref) { return view(ref.object); }

// Throws the error that is raised on this thread.
[[noreturn]] void throw_raised();

// Inside a catch block: raises the exception being handled, and gives the status to return.
int raise_current() noexcept;

// Tenon's own function of this name, even if a caller has replaced the global.
void* builtin(const char* name);

// As `builtin`, but cached in `known`. A static's own initialiser would take a lock that a forked
// child could find held.
inline void* builtin_once(std::atomic<void*>& known, const char* name) {
  void* function = known.load(std::memory_order_acquire);
  if (!function) {
    function = builtin(name);
    known.store(function, std::memory_order_release);
  }
  return function;
}

// Calls a packed function, and throws its error.
tvm::ffi::Any call_packed(void* function, std::initializer_list<View> args);

// Calls the built-in function of this name.
template <typename... Args>
tvm::ffi::Any forward(const char* name, const Args&... args) {
  return call_packed(builtin(name), {view(args)...});
}

}  // namespace tenon

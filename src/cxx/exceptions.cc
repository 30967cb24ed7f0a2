// Turns raised errors into C++ exceptions, and back.
#include <cstring>
#include <typeinfo>

#include "bridge.h"

namespace tenon {

void throw_raised() {
  void* raised = nullptr;
  TVMFFIErrorMoveFromRaised(&raised);
  tvm::ffi::Error error;
  error.object = static_cast<Header*>(raised);
  throw error;
}

int raise_current() noexcept {
  try {
    throw;
  } catch (const tvm::ffi::Error& error) {
    TVMFFIErrorSetRaised(error.object);
  } catch (const std::exception& error) {
    // Code built against 0.1.7 or earlier says so with a type of its own.
    if (std::strcmp(typeid(error).name(), "N3tvm3ffi18EnvErrorAlreadySetE") == 0) return -2;
    TVMFFIErrorSetRaisedFromCStr("InternalError", error.what());
  } catch (...) {
    TVMFFIErrorSetRaisedFromCStr("InternalError", "a C++ exception of an unknown type was thrown");
  }
  return -1;
}

}  // namespace tenon

extern "C" int tenon_cxx_catch(void (*body)(void*), void* data) {
  try {
    body(data);
    return 0;
  } catch (...) {
    return tenon::raise_current();
  }
}

// Calls from C++ into Tenon's built-in functions.
#include "bridge.h"

namespace {
void* (*find_builtin)(const char* name);
}

extern "C" void tenon_cxx_install(void* (*find)(const char* name)) { find_builtin = find; }

namespace tenon {

void* builtin(const char* name) { return find_builtin(name); }

tvm::ffi::Any call_packed(void* function, std::initializer_list<View> args) {
  tvm::ffi::Any result;
  auto count = static_cast<int32_t>(args.size());
  if (TVMFFIFunctionCall(function, args.begin(), count, &result.value) != 0) throw_raised();
  return result;
}

}  // namespace tenon

/* The library and its headers name the same release of the ABI. */
#include "check.h"

int main(void) {
  TVMFFIVersion version;
  TVMFFIGetVersion(&version);
  CHECK(version.major == TVM_FFI_VERSION_MAJOR && version.minor == TVM_FFI_VERSION_MINOR);
  CHECK(version.patch == TVM_FFI_VERSION_PATCH);
  return 0;
}

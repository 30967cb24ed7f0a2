/* The library and its headers name the same release of the ABI, and CMake the same of Tenon. */
#include "check.h"

int main(void) {
  TVMFFIVersion version;
  TVMFFIGetVersion(&version);
  CHECK(version.major == TVM_FFI_VERSION_MAJOR && version.minor == TVM_FFI_VERSION_MINOR);
  CHECK(version.patch == TVM_FFI_VERSION_PATCH);

  char text[64];
  CHECK_OK(TenonGetVersion(&version));
  snprintf(text, sizeof text, "%u.%u.%u", version.major, version.minor, version.patch);
  CHECK(!strcmp(text, PROJECT_VERSION));
  CHECK_FAILS(TenonGetVersion(NULL), "ValueError", "out");
  return 0;
}

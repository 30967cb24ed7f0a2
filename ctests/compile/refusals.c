/* What compiling refuses before it needs a compiler, and what it says when there is none. */
#include "check.h"

int main(void) {
  TVMFFIAny image = TenonAnyNone();
  const char *options[] = {"-O3", NULL};
  CHECK_FAILS(TenonCompile("", "x86_64", NULL, 0, &image), "ValueError", "`x86_64` is no GPU");
  CHECK_FAILS(TenonCompile(NULL, "sm_90", NULL, 0, &image), "ValueError", "`source` is NULL");
  CHECK_FAILS(TenonCompile("", "sm_90", NULL, 1, &image), "ValueError", "NULL array");
  CHECK_FAILS(TenonCompile("", "sm_90", options, -1, &image), "ValueError", "bad count");
  CHECK_FAILS(TenonCompile("", "sm_90", options, 2, &image), "ValueError", "is NULL");

  setenv("TENON_NVRTC_LIBRARY", "/no/such/libnvrtc.so", 1);
  CHECK_FAILS(TenonCompile("", "sm_90", options, 1, &image), "RuntimeError",
              "cannot open NVRTC: /no/such/libnvrtc.so");
  setenv("TENON_HIPRTC_LIBRARY", "libm.so.6", 1);
  CHECK_FAILS(TenonCompile("", "gfx942", NULL, 0, &image), "RuntimeError", "hiprtcVersion");
  CHECK(image.type_index == kTVMFFINone);
  return 0;
}

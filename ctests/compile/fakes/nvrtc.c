/* An NVRTC whose every image is its own version. As 12.4 does, it resets the locale. */
#include <locale.h>
#include <stdio.h>

int nvrtcVersion(int *major, int *minor) {
  *major = MAJOR;
  *minor = MINOR;
  return 0;
}

int nvrtcCreateProgram(void) { return 0; }
int nvrtcDestroyProgram(void) { return 0; }
int nvrtcCompileProgram(void) { return !setlocale(LC_ALL, "C"); }

int nvrtcGetPTXSize(void *program, size_t *size) {
  (void)program;
  *size = snprintf(NULL, 0, "%d.%d", MAJOR, MINOR) + 1;
  return 0;
}

int nvrtcGetPTX(void *program, char *text) {
  (void)program;
  return sprintf(text, "%d.%d", MAJOR, MINOR) < 0;
}

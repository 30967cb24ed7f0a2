/* Compiles HIP source with the hipRTC that lies beside a real HIP runtime. Needs no HIP header. */
#ifndef TENON_HIP_COMPILE_H
#define TENON_HIP_COMPILE_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The runtime that Tenon has opened, or would: a test's own calls must go to the same copy. */
static inline void *hip_open(void) {
  const char *names[] = {getenv("TENON_HIP_LIBRARY"), "libamdhip64.so.7", "libamdhip64.so.6"};
  void *library = NULL;
  for (int i = 0; i < 3 && !library; ++i) {
    if (names[i] && *names[i]) library = dlopen(names[i], RTLD_NOW);
  }
  return library;
}

static inline void *hiprtc_open(void) {
  void *runtime = hip_open();
  char path[4200];
  if (!runtime || dlinfo(runtime, RTLD_DI_ORIGIN, path)) return NULL;
  char *end = path + strlen(path);
  void *library = NULL;
  for (int version = 7; version >= 6 && !library; --version) {
    sprintf(end, "/libhiprtc.so.%d", version);
    library = dlopen(path, RTLD_NOW);
  }
  return library;
}

#define HIPRTC(name, ...) ((int (*)(__VA_ARGS__))dlsym(library, "hiprtc" #name))

static inline void hiprtc_print_log(void *library, void *program) {
  size_t size;
  if (HIPRTC(GetProgramLogSize, void *, size_t *)(program, &size)) return;
  char *log = (char *)calloc(1, size + 1);
  HIPRTC(GetProgramLog, void *, char *)(program, log);
  fprintf(stderr, "hipRTC: %s\n", log);
  free(log);
}

/* A hsaco, to free(), for an architecture such as "gfx942", or if that is NULL for the current
 * device. NULL, with the log printed, if the compiler is missing or refuses. */
static inline void *hip_compile(const char *source, const char *architecture, size_t *size) {
  void *library = hiprtc_open();
  if (!library) {
    fprintf(stderr, "hipRTC: %s\n", dlerror());
    return NULL;
  }
  void *program;
  int status = HIPRTC(CreateProgram, void **, const char *, const char *, int, void *, void *)(
      &program, source, "kernel.hip", 0, NULL, NULL);
  if (status) return NULL;

  char option[128];
  snprintf(option, sizeof option, "--offload-arch=%s", architecture ? architecture : "");
  char *options[] = {option};
  status = HIPRTC(CompileProgram, void *, int, char **)(program, architecture ? 1 : 0, options);
  if (!status) status = HIPRTC(GetCodeSize, void *, size_t *)(program, size);
  void *code = NULL;
  if (status) {
    hiprtc_print_log(library, program);
  } else {
    code = malloc(*size);
    HIPRTC(GetCode, void *, void *)(program, code);
  }
  HIPRTC(DestroyProgram, void **)(&program);
  return code;
}

#undef HIPRTC

#endif

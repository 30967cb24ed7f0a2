/* Assertions for the test programs, in C and C++. A failure prints its place and exits with 1.
 * A program that opens the library itself defines CHECK_UNLINKED first, and gets CHECK alone. */
#ifndef CTESTS_CHECK_H_
#define CTESTS_CHECK_H_

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* The path of the area's kernels/<name>.c or .cc, once built. */
#define KERNEL(name) KERNEL_FOLDER "/" name ".so"

#define COUNT(array) ((int32_t)(sizeof(array) / sizeof((array)[0])))

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* Ends the test as skipped. */
#define SKIP(reason) (printf("skipped: %s\n", reason), exit(77))

/* A size or a count of rounds: the smaller one is for runs under valgrind or qemu. */
static inline int64_t scaled(int64_t usual, int64_t emulated) {
  return getenv("UNDER_VALGRIND") || getenv("UNDER_QEMU") ? emulated : usual;
}

__attribute__((noreturn)) static inline void check_failed(const char *file, int line,
                                                          const char *what) {
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
#ifndef CHECK_UNLINKED
  TVMFFIObjectHandle error = TenonErrorTake();
  if (error) TVMFFIErrorSetRaised(error), TenonErrorPrint(stderr);
#endif
  exit(1);
}

/* The process's threads, apart from the one that qemu adds. */
static inline int count_threads(void) {
  DIR *folder = opendir("/proc/self/task");
  int count = getenv("UNDER_QEMU") ? -1 : 0;
  CHECK(folder);
  for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
#ifdef __SANITIZE_THREAD__
  count -= count > 1; /* The sanitizer starts one of its own with the first. */
#endif
  return count;
}

#ifndef CHECK_UNLINKED

/* The call returns 0. */
#define CHECK_OK(call) ((call) == 0 ? (void)0 : check_failed(__FILE__, __LINE__, #call))

/* The call returns -1, with an error of this kind (NULL for any) whose message holds `phrase`. */
#define CHECK_FAILS(call, kind, phrase) check_fails(__FILE__, __LINE__, #call, (call), kind, phrase)

/* The value, given by address, is a string or bytes with exactly this text. */
#define CHECK_TEXT(value, text) check_text(__FILE__, __LINE__, value, text)

static inline int bytes_equal(TVMFFIByteArray bytes, const char *text) {
  return bytes.size == strlen(text) && (!bytes.size || !memcmp(bytes.data, text, bytes.size));
}

static inline int bytes_contain(TVMFFIByteArray bytes, const char *phrase) {
  return !*phrase || (bytes.size && memmem(bytes.data, bytes.size, phrase, strlen(phrase)));
}

static inline void check_fails(const char *file, int line, const char *call, int status,
                               const char *kind, const char *phrase) {
  TVMFFIObjectHandle error = TenonErrorTake();
  const TVMFFIErrorCell *cell = error ? TVMFFIErrorGetCellPtr(error) : NULL;
  if (status != -1 || !cell || (kind && !bytes_equal(cell->kind, kind)) ||
      !bytes_contain(cell->message, phrase)) {
    fprintf(stderr, "wanted %s with \"%s\"; the status was %d\n", kind ? kind : "an error", phrase,
            status);
    if (error) TVMFFIErrorSetRaised(error);
    check_failed(file, line, call);
  }
  TVMFFIObjectDecRef(error);
}

static inline void check_text(const char *file, int line, const TVMFFIAny *value,
                              const char *text) {
  TVMFFIByteArray found = TenonAnyGetText(value);
  if (found.data && bytes_equal(found, text)) return;
  fprintf(stderr, "found \"%.*s\" (type %d)\n", (int)found.size, found.data ? found.data : "",
          (int)value->type_index);
  check_failed(file, line, text);
}

static inline uint32_t strong_count(TVMFFIObjectHandle object) {
  return (uint32_t)__atomic_load_n(&((TVMFFIObject *)object)->combined_ref_count, __ATOMIC_RELAXED);
}

/* Calls a global function, which must exist, and gives its status. */
static inline int call_global(const char *name, TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  TVMFFIByteArray key = TenonByteArray(name);
  TVMFFIObjectHandle function = NULL;
  CHECK_OK(TVMFFIFunctionGetGlobal(&key, &function));
  if (!function) check_failed("no such global", 0, name);
  *result = TenonAnyNone();
  int status = TVMFFIFunctionCall(function, args, count, result);
  TVMFFIObjectDecRef(function);
  return status;
}

/* In C: CALL(&result, "ffi.ArraySize", array) is call_global with the arguments counted. */
#define CALL(result, name, ...) \
  call_global(name, (TVMFFIAny[]){__VA_ARGS__}, COUNT(((TVMFFIAny[]){__VA_ARGS__})), result)

#endif /* CHECK_UNLINKED */
#endif /* CTESTS_CHECK_H_ */

// Inline functions that raise, take and print this thread's error.
#ifndef TENON_ERRORS_H_
#define TENON_ERRORS_H_

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "api.h"
#include "values.h"

// Raises a formatted error. Without memory for a long message, it raises the message's start.
__attribute__((cold, format(printf, 2, 3))) static inline void tenon_detail_raise(
    const char *kind, const char *format, ...) {
  char on_stack[256];
  char *on_heap = NULL;
  const char *message = on_stack;
  int size;
  va_list values;
  va_start(values, format);
  size = vsnprintf(on_stack, sizeof on_stack, format, values);
  va_end(values);
  if (size < 0) message = format;
  if (size >= (int)sizeof on_stack) on_heap = (char *)malloc((size_t)size + 1);
  if (on_heap) {
    va_start(values, format);
    vsnprintf(on_heap, (size_t)size + 1, format, values);
    va_end(values);
    message = on_heap;
  }
  TVMFFIErrorSetRaisedFromCStr(kind, message);
  free(on_heap);
}

static inline int tenon_detail_failure(void) { return -1; }

// TenonErrorRaise(kind, format, ...) raises an error whose message is formatted as by `printf`,
// and gives -1: `return TenonErrorRaise("ValueError", "%d is odd", n);`. It is a macro so that
// the compiler sees the -1, and does not warn of outputs that only a failure leaves unset.
#define TenonErrorRaise(...) (tenon_detail_raise(__VA_ARGS__), tenon_detail_failure())

// Takes the raised error, or gives NULL if there is none. `TVMFFIErrorGetCellPtr` reads it, and
// `TVMFFIObjectDecRef` releases it.
static inline TVMFFIObjectHandle TenonErrorTake(void) {
  TVMFFIObjectHandle error = NULL;
  TVMFFIErrorMoveFromRaised(&error);
  return error;
}

// Takes the raised error, prints its traceback, causes, kind and message, and releases it.
// Returns 1, a program's failing status. If a function failed and raised nothing, it says that.
static inline int TenonErrorPrint(FILE *stream) {
  TVMFFIObjectHandle error = TenonErrorTake();
  TVMFFIAny formatted = TenonAnyNone();
  TVMFFIByteArray text;
  if (!error) {
    fputs("RuntimeError: a function failed without raising an error\n", stream);
    return 1;
  }
  if (TenonErrorFormat(error, &formatted) == 0) {
    text = TenonAnyGetText(&formatted);
  } else {
    TVMFFIObjectDecRef(TenonErrorTake());
    text = TVMFFIErrorGetCellPtr(error)->message;
  }
  if (text.size) fwrite(text.data, 1, text.size, stream);
  if (!text.size || text.data[text.size - 1] != '\n') fputc('\n', stream);
  TenonAnyRelease(&formatted);
  TVMFFIObjectDecRef(error);
  return 1;
}

#endif  // TENON_ERRORS_H_

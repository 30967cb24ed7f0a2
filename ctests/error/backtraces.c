/* Backtraces name real native frames, innermost first, and stop at an interpreter. */
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

static char trace[1 << 16];

static void keep(TVMFFIByteArray text) {
  snprintf(trace, sizeof trace, "%.*s", (int)text.size, text.data);
}

static int occurrences(const char *phrase) {
  int count = 0;
  for (const char *at = trace; (at = strstr(at, phrase)); ++at) ++count;
  return count;
}

static void innermost_frame(int depth, int cross) {
  if (depth > 0) return innermost_frame(depth - 1, cross);
  keep(*TVMFFIBacktrace("given.c", 12, "given_frame", cross));
}

PACKED(callee_frame) {
  innermost_frame(0, (int)args[0].v_int64);
  return TenonErrorRaise("ValueError", "raised here");
}

/* Named as the functions of CPython are. */
static void PyObject_Call(int cross) {
  TVMFFIObjectHandle function = make_function(callee_frame, NULL, NULL);
  TVMFFIAny arg = TenonAnyInt(cross), result = TenonAnyNone();
  CHECK(TVMFFIFunctionCall(function, &arg, 1, &result) == -1);
  TVMFFIObjectDecRef(function);
}

/* The limit may be read only once, so each value gets a process that has made no backtrace. */
static void check_limit(const char *limit, int least, int most) {
  pid_t child = fork();
  if (child == 0) {
    setenv("TVM_TRACEBACK_LIMIT", limit, 1);
    innermost_frame(30, 0);
    CHECK(least <= occurrences("\n") && occurrences("\n") <= most);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
  check_limit("5", 5, 5);
  const char *malformed[] = {"abc", "", "-3", "99999999999999999999999"};
  for (int i = 0; i < scaled(COUNT(malformed), 1); ++i) check_limit(malformed[i], 30, 512);

  PyObject_Call(0);
  CHECK(strstr(trace, "  File \"given.c\", line 12, in given_frame\n") == trace);
  CHECK(occurrences("given_frame") == 1 && occurrences("in callee_frame") == 1);
  CHECK(occurrences("backtraces.c\", line ") && !occurrences("in main"));

  TVMFFIObjectHandle error = TenonErrorTake();
  keep(TVMFFIErrorGetCellPtr(error)->backtrace);
  CHECK(occurrences("in callee_frame\n") == 1 && occurrences("\n") == 1);
  TVMFFIObjectDecRef(error);

  PyObject_Call(1);
  CHECK(occurrences("callee_frame") && strstr(strstr(trace, "callee_frame"), "in main"));
  CHECK_FAILS(-1, "ValueError", "raised here");

  keep(*TVMFFIBacktrace(NULL, 0, NULL, 0));
  CHECK(occurrences("in main") == 1);
  return 0;
}

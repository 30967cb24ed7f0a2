/* A test makes versions of this library by changing the number after the mark in its file. */
#include <tenon/tenon.h>

static volatile struct {
  char mark[8];
  int64_t version;
} stamp = {"<stamp>", 0};

TENON_KERNEL(version) {
  *result = TenonAnyInt(stamp.version);
  return 0;
}

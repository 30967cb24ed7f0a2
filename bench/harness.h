/* What the C benchmarks that link Tenon share. */
#ifndef BENCH_HARNESS_H_
#define BENCH_HARNESS_H_

#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

/* Exits unless the call gives 0. */
#define MUST(call)             \
  do {                         \
    if (call) {                \
      TenonErrorPrint(stderr); \
      puts(#call " failed");   \
      exit(1);                 \
    }                          \
  } while (0)

/* The head of a packed function that may ignore its parameters. */
#define UNUSED __attribute__((unused))
#define PACKED_FUNCTION(name)                                                           \
  static int name(UNUSED void *self, UNUSED const TVMFFIAny *args, UNUSED int32_t count, \
                  UNUSED TVMFFIAny *result)

static int misses;

/* Counts a missed target, and gives the text that marks its row. */
static inline const char *verdict(int is_met) {
  if (is_met) return "";
  misses++;
  return "  missed";
}

#endif

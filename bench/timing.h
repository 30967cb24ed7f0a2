/* The clocks and the statistics of the benchmarks in C and C++. */
#ifndef BENCH_TIMING_H_
#define BENCH_TIMING_H_

#include <stdlib.h>
#include <time.h>

static inline double nanoseconds_of(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

/* The CPU time of the calling thread. */
static inline double cpu_ns(void) { return nanoseconds_of(CLOCK_THREAD_CPUTIME_ID); }
static inline double wall_ns(void) { return nanoseconds_of(CLOCK_MONOTONIC); }

static inline double least(double a, double b) { return a < b ? a : b; }

static inline int ascending(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

/* Sorts the values. */
static inline double median(double *values, size_t count) {
  qsort(values, count, sizeof *values, ascending);
  return values[count / 2];
}

#endif

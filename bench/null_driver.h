/* What the do-nothing driver counts. It exports one of these as `null_driver_counts`. */
#ifndef BENCH_NULL_DRIVER_H_
#define BENCH_NULL_DRIVER_H_

typedef struct {
  long calls, copies, allocations, events;
} NullDriverCounts;

#endif

/* Stands in for a profiler, as NVTX's injection library and as ROCTx, and prints the ranges. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

int roctxRangePushA(const char *name) { return printf("push %s,", name); }
int roctxRangePop(void) { return printf("pop,"); }

typedef void (*Slot)(void);

typedef struct {
  size_t size;
  int (*get_table)(int module, Slot ***table, unsigned *count);
} Callbacks;

int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id)) {
  enum { CALLBACKS = 1, CORE = 1, RANGE_PUSH_A = 9, RANGE_POP = 11 };
  const Callbacks *callbacks = get_export_table(CALLBACKS);
  Slot **table;
  unsigned count;
  if (callbacks->size < sizeof *callbacks || !callbacks->get_table(CORE, &table, &count)) return 0;
  if (count <= RANGE_POP) return 0;
  *table[RANGE_PUSH_A] = (Slot)roctxRangePushA;
  *table[RANGE_POP] = (Slot)roctxRangePop;
  return 1;
}

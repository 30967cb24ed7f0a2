/* `scale LIBRARY ROW FACTOR` runs a row at FACTOR times its usual size, and prints the nanoseconds
 * of CPU time an item and the KiB by which peak memory grew. `scale` alone lists the rows. */
#define _GNU_SOURCE
#include <math.h>

#include "timing.h"
#include "yardstick/workloads.h"

static long size;
/* What a row works on; each row makes the ones that it needs before the clock starts. */
static Any *pairs;
static Any map, text, records[2];
static const Any NO = {.type = BOOL};

static void make_pairs(void) { pairs = named_pairs(size); }

static void make_map(void) {
  make_pairs();
  map = call(global("ffi.Map"), pairs, 2 * size);
}

static void make_text(void) { text = records_json(size); }

static void make_records(void) {
  make_text();
  for (int i = 0; i < 2; i++) records[i] = call(global("ffi.json.Parse"), &text, 1);
}

static void expect_items(Any container, long count) {
  CHECK(container.type >= OBJECT && size_of(container) == count);
  release(container);
}

static void list_append(void) {
  void *append = global("ffi.ListAppend");
  Any list = call(global("ffi.List"), NULL, 0);
  for (long i = 0; i < size; i++) call(append, (Any[]){list, integer(i)}, 2);
  expect_items(list, size);
}

static void dict_insert(void) {
  void *set = global("ffi.DictSetItem");
  Any dict = call(global("ffi.Dict"), NULL, 0);
  for (long i = 0; i < size; i++) call(set, (Any[]){dict, integer(i * 7919), integer(i)}, 3);
  expect_items(dict, size);
}

static void map_build(void) { expect_items(call(global("ffi.Map"), pairs, 2 * size), size); }

static void map_lookup(void) {
  void *get = global("ffi.MapGetItem");
  for (long i = 0; i < size; i++) CHECK(call(get, (Any[]){map, pairs[2 * i]}, 2).i == i);
}

static void json_parse(void) { expect_items(call(global("ffi.json.Parse"), &text, 1), size); }

static void json_write(void) {
  Any written = call(global("ffi.json.Stringify"), (Any[]){records[0], {0}}, 2);
  expect_items(written, text_of(&text).size);
}

static void structural_equal(void) {
  CHECK(call(global("ffi.StructuralEqual"), (Any[]){records[0], records[1], NO, NO}, 4).i == 1);
}

static void structural_hash(void) {
  CHECK(call(global("ffi.StructuralHash"), (Any[]){records[0], NO, NO}, 3).type == INT);
}

static void deep_copy(void) { expect_items(call(global("ffi.DeepCopy"), records, 1), size); }

static void round_trip(void) {
  Any graph = call(global("ffi.ToJSONGraphString"), (Any[]){records[0], {0}}, 2);
  expect_items(call(global("ffi.FromJSONGraphString"), &graph, 1), size);
  release(graph);
}

typedef struct {
  const char *name;
  long size;
  void (*prepare)(void);
  void (*run)(void);
} Row;

static const Row ROWS[] = {
    {"list_append", 65536, NULL, list_append},
    {"dict_insert", 65536, NULL, dict_insert},
    {"map_build", 1024, make_pairs, map_build},
    {"map_lookup", 1024, make_map, map_lookup},
    {"json_parse", 1000, make_text, json_parse},
    {"json_write", 1000, make_records, json_write},
    {"structural_equal", 1000, make_records, structural_equal},
    {"structural_hash", 1000, make_records, structural_hash},
    {"deep_copy", 1000, make_records, deep_copy},
    {"round_trip", 1000, make_records, round_trip},
};

static long peak_kib(void) {
  long peak = -1;
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  CHECK(status);
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
  fclose(status);
  CHECK(peak >= 0);
  return peak;
}

static void measure(const Row *row, long factor) {
  long before = peak_kib();
  size = row->size * factor;
  if (row->prepare) row->prepare();
  double best = INFINITY;
  long growth = 0;
  for (int round = 0; round < 2 + 20 / factor; round++) {
    double start = cpu_ns();
    row->run();
    best = least(best, cpu_ns() - start);
    if (round == 0) growth = peak_kib() - before;
  }
  printf("%.2f %ld\n", best / size, growth);
}

int main(int argc, char **argv) {
  size_t row = CHOOSE_ROW(ROWS, argc < 4 ? NULL : argv[2]);
  start_a_thread();
  bind_library(argv[1]);
  measure(&ROWS[row], atol(argv[3]));
  return 0;
}

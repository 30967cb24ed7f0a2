/* The inputs and set-up that the programs over abi.h share. */
#ifndef YARDSTICK_WORKLOADS_H
#define YARDSTICK_WORKLOADS_H

#include <pthread.h>

#include "abi.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define UNUSED __attribute__((unused))

/* Too long to be stored inline. */
static const char LONG_TEXT[] = "model.layers.17.self_attn.q_proj.weight";

__attribute__((noinline, unused)) static int count_args(UNUSED void *self, UNUSED const Any *args,
                                                        int32_t count, Any *out) {
  *out = integer(count);
  return 0;
}

/* Keys and values in turn: "layers.0.weight", 0, "layers.1.weight", 1, and so on. */
static inline Any *named_pairs(long count) {
  Any *pairs = malloc(2 * count * sizeof *pairs);
  for (long i = 0; i < count; i++) {
    char key[48];
    snprintf(key, sizeof key, "layers.%ld.weight", i);
    pairs[2 * i] = string(key);
    pairs[2 * i + 1] = integer(i);
  }
  return pairs;
}

/* JSON text of an array of records, each with nested maps, arrays, strings and numbers. */
static inline Any records_json(long count) {
  char *json = malloc(128 * count + 2);
  char *end = json;
  for (long i = 0; i < count; i++) {
    end += sprintf(end,
                   "%c{\"name\":\"layers.%ld.weight\",\"shape\":[%ld,4096],\"scale\":%ld.5,"
                   "\"layout\":{\"order\":\"row\",\"tiled\":true}}",
                   i ? ',' : '[', i, i + 1, i);
  }
  strcpy(end, "]");
  /* `json` stays allocated: freeing a large block would raise glibc's threshold for mmap. */
  return string(json);
}

static inline void *idle(void *unused) { return unused; }

/* Real hosts have threads, and glibc's malloc is cheaper until the first one starts. */
static inline void start_a_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

/* The position of the row called `name`; status 2 if there is none. With no name, it lists the rows
 * and exits. Each row of the table starts with its name. */
#define CHOOSE_ROW(rows, name) choose_row(rows, sizeof *(rows), COUNT(rows), name)

static inline size_t choose_row(const void *rows, size_t row_bytes, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++) {
    const char *const *row_name = (const void *)((const char *)rows + i * row_bytes);
    if (!name) {
      puts(*row_name);
    } else if (strcmp(*row_name, name) == 0) {
      return i;
    }
  }
  exit(name ? 2 : 0);
}

#endif

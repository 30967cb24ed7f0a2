/* Sorted tables, and handles that are never reused, so that a stale one is always noticed. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

void *zeroed(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) abort();
  return memory;
}

/* The number of keys that are at most `key`. */
static size_t rank(const Table *table, uintptr_t key) {
  size_t low = 0, high = table->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (table->entries[middle].key <= key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void table_insert(Table *table, uintptr_t key, void *value) {
  if (table->count == table->capacity) {
    table->capacity = 2 * table->capacity + 16;
    table->entries = realloc(table->entries, table->capacity * sizeof *table->entries);
    if (!table->entries) abort();
  }
  size_t at = rank(table, key);
  struct Entry *entry = table->entries + at;
  memmove(entry + 1, entry, (table->count - at) * sizeof *entry);
  table->count++;
  *entry = (struct Entry){key, value};
}

void table_remove(Table *table, uintptr_t key) {
  size_t after = rank(table, key);
  struct Entry *entry = table->entries + after;
  memmove(entry - 1, entry, (table->count - after) * sizeof *entry);
  table->count--;
}

void *table_floor(const Table *table, uintptr_t key) {
  size_t after = rank(table, key);
  return after ? table->entries[after - 1].value : NULL;
}

void *handle_new(Table *table, void *value) {
  static uintptr_t serial;
  serial++;
  /* It looks like an aligned pointer, and one of CUDA's is never one of HIP's. */
  uintptr_t key = ((uintptr_t)(vendor.hip ? 0x52 : 0x51) << 40) + 16 * serial;
  table_insert(table, key, value);
  return (void *)key;
}

void *handle_find(const Table *table, const void *handle) {
  size_t after = rank(table, (uintptr_t)handle);
  const struct Entry *entry = after ? &table->entries[after - 1] : NULL;
  return entry && entry->key == (uintptr_t)handle ? entry->value : NULL;
}

/* `threads LIBRARY ROW` prints the nanoseconds an operation takes with one thread at work, and then
 * on the slower of two at once. `threads` alone lists the rows. */
#define _GNU_SOURCE
#include <stdbool.h>

#include "timing.h"
#include "yardstick/workloads.h"

enum { BATCH = 200000, BATCHES = 25 };

/* What one thread works on. */
typedef struct {
  char name[32];
  void *function;
  Any text;
} Subject;

/* Made by the thread that uses it, as a server's worker would. */
static void prepare(Subject *subject, const char *name) {
  snprintf(subject->name, sizeof subject->name, "bench.%s", name);
  Bytes key = bytes(subject->name);
  CHECK(FunctionCreate(NULL, count_args, NULL, &subject->function) == 0);
  /* Upstream's registry has no lock of its own. */
  static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&registering);
  CHECK(FunctionSetGlobal(&key, subject->function, 1) == 0);
  pthread_mutex_unlock(&registering);
  subject->text = string(LONG_TEXT);
}

/* No library at all: what the machine gives a second thread. */
static void machine(UNUSED const Subject *subject) {
  for (int i = 0; i < BATCH; i++) {
    void *volatile block = malloc(96);
    free(block);
  }
}

static void calls(const Subject *subject) {
  Any text = subject->text;
  for (int i = 0; i < BATCH; i++) CHECK(call(subject->function, &text, 1).i == 1);
}

static void lookups(const Subject *subject) {
  Bytes key = bytes(subject->name);
  for (int i = 0; i < BATCH; i++) {
    void *found;
    CHECK(FunctionGetGlobal(&key, &found) == 0 && found == subject->function);
    ObjectDecRef(found);
  }
}

static void allocations(const Subject *subject) {
  void *make = global("ffi.Array");
  Any items[] = {subject->text, integer(1)};
  for (int i = 0; i < BATCH; i++) release(call(make, items, 2));
  ObjectDecRef(make);
}

static const struct {
  const char *name;
  void (*run)(const Subject *);
  bool is_shared;
} ROWS[] = {
    {"limit.malloc_free", machine, false},
    {"own.call", calls, false},
    {"own.lookup", lookups, false},
    {"own.allocate", allocations, false},
    {"shared.call", calls, true},
    {"shared.lookup", lookups, true},
    {"shared.allocate", allocations, true},
};

/* These take turns. The second thread sits out each batch of the first kind. */
typedef enum { ALONE, TOGETHER, MODES } Mode;

static size_t row;
static Subject shared;
static pthread_barrier_t start;
static double elapsed[2][MODES][BATCHES]; /* by thread */

static void *work(void *thread_index) {
  intptr_t thread = (intptr_t)thread_index;
  Subject own;
  prepare(&own, thread == 0 ? "first" : "second");
  for (int batch = 0; batch < BATCHES; batch++) {
    for (Mode mode = ALONE; mode < MODES; mode++) {
      pthread_barrier_wait(&start);
      if (thread == 1 && mode == ALONE) continue;
      double begun = wall_ns();
      ROWS[row].run(ROWS[row].is_shared ? &shared : &own);
      elapsed[thread][mode][batch] = wall_ns() - begun;
    }
  }
  return NULL;
}

/* The median, since the best batch of two threads would be one where they did not overlap. */
static double nanoseconds(Mode mode) {
  double slower[BATCHES];
  for (int i = 0; i < BATCHES; i++) {
    double first = elapsed[0][mode][i], second = elapsed[1][mode][i];
    slower[i] = first > second ? first : second;
  }
  return median(slower, BATCHES) / BATCH;
}

int main(int argc, char **argv) {
  row = CHOOSE_ROW(ROWS, argc < 3 ? NULL : argv[2]);
  bind_library(argv[1]);
  prepare(&shared, "shared");
  pthread_t threads[2];
  CHECK(pthread_barrier_init(&start, NULL, 2) == 0);
  for (intptr_t i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  for (int i = 0; i < 2; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  printf("%.2f %.2f\n", nanoseconds(ALONE), nanoseconds(TOGETHER));
  return 0;
}

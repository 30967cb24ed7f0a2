/* `threads LIBRARY ROW` prints the nanoseconds an operation takes with one thread at work, and then
 * on the slower of two at once. `threads` alone lists the rows. */
#define _GNU_SOURCE
#include <pthread.h>
#include <time.h>

#include "yardstick/abi.h"

enum { BATCH = 200000, BATCHES = 25 };

/* What one thread works on. */
typedef struct {
  char name[32];
  void *function;
  Any text;
} Subject;

static int count_args(void *self, const Any *args, int32_t count, Any *out) {
  (void)self, (void)args;
  *out = integer(count);
  return 0;
}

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
  subject->text = string("model.layers.17.self_attn.q_proj.weight");
}

/* No library at all: what the machine gives a second thread. */
static void machine(const Subject *subject) {
  (void)subject;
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

static const struct { const char *name; void (*run)(const Subject *); int is_shared; } ROWS[] = {
    {"limit.malloc_free", machine, 0}, {"own.call", calls, 0},
    {"own.lookup", lookups, 0},        {"own.allocate", allocations, 0},
    {"shared.call", calls, 1},         {"shared.lookup", lookups, 1},
    {"shared.allocate", allocations, 1},
};

static size_t row;
static Subject shared;
static pthread_barrier_t start;
/* By thread and batch. The second thread sits out the even batches. */
static double seconds[2][2 * BATCHES];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static void *work(void *is_second) {
  Subject own;
  prepare(&own, is_second ? "second" : "first");
  for (int batch = 0; batch < 2 * BATCHES; batch++) {
    pthread_barrier_wait(&start);
    if (is_second && batch % 2 == 0) continue;
    double begun = now();
    ROWS[row].run(ROWS[row].is_shared ? &shared : &own);
    seconds[is_second != NULL][batch] = now() - begun;
  }
  return NULL;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median, since the best batch of two threads would be one where they did not overlap. */
static double nanoseconds(int together) {
  double batches[BATCHES];
  for (int i = 0; i < BATCHES; i++) {
    double first = seconds[0][2 * i + together], second = seconds[1][2 * i + together];
    batches[i] = first > second ? first : second;
  }
  qsort(batches, BATCHES, sizeof *batches, ascending);
  return batches[BATCHES / 2] * 1e9 / BATCH;
}

int main(int argc, char **argv) {
  for (row = 0; row < sizeof ROWS / sizeof *ROWS; row++) {
    if (argc < 3) puts(ROWS[row].name);
    if (argc < 3 || strcmp(argv[2], ROWS[row].name) != 0) continue;
    bind_library(argv[1]);
    prepare(&shared, "shared");
    pthread_t threads[2];
    CHECK(pthread_barrier_init(&start, NULL, 2) == 0);
    for (intptr_t i = 0; i < 2; i++) CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
    for (int i = 0; i < 2; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    printf("%.2f %.2f\n", nanoseconds(0), nanoseconds(1));
    return 0;
  }
  return argc < 3 ? 0 : 2;
}

/* Seeded random programs on several streams and threads, against a plain model: every operation
 * takes effect at once, in the program's order. All elements of a tensor have one value.
 *
 *   random_programs [FIRST_SEED [PROGRAMS]] */
#include <math.h>

#include "device.h"

enum { STREAMS = 3, SLOTS = 8, GRAPHS = 3, STEPS = 120, CAPTURED_STEPS = 14, MAX_CELLS = 2048 };
/* The last is too large for the segments of small blocks. */
static const int64_t SIZES[] = {3, 700, 66000};

typedef enum { FILL, COPY, ADD } Kind;

/* One operation, on the model's cells. */
typedef struct {
  Kind kind;
  int from, to;
  float value;
} Operation;

typedef struct {
  Handle tensor;
  int cell;
  /* Plain memory is the program's to order: this is the stream that has it. Else -1. */
  int owner;
} Slot;

typedef struct {
  Handle handle;
  Operation operations[2 * CAPTURED_STEPS];
  int count;
} Graph;

typedef struct {
  unsigned seed, first_seed;
  int is_alone; /* whether no other thread runs a program */
  Handle streams[STREAMS], event;
  Slot slots[SLOTS];
  Graph graphs[GRAPHS], *recording;
  int is_member[STREAMS];
  /* NaN stands for contents that are undefined. */
  float cells[MAX_CELLS];
  int cell_count;
} Program;

static Handle declared_axpy;
/* A tensor that one thread leaves for another, with its value. */
static struct {
  pthread_mutex_t lock;
  Handle tensor;
  float value;
} mailbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int below(Program *program, int limit) { return rand_r(&program->seed) % limit; }

static void apply(Program *program, Operation operation) {
  float *cells = program->cells, *to = &cells[operation.to];
  if (operation.kind == FILL) *to = operation.value;
  if (operation.kind == COPY) *to = cells[operation.from];
  if (operation.kind == ADD) *to += operation.value * cells[operation.from];
  /* Larger values would be rounded, and a device may round them differently. */
  if (fabsf(*to) > 1 << 20) *to = NAN;
}

static void model(Program *program, Operation operation) {
  Graph *graph = program->recording;
  if (graph) graph->operations[graph->count++] = operation;
  if (!graph) apply(program, operation);
}

static void follow(Program *program, int later, int earlier) {
  CHECK_OK(TenonEventRecord(program->event, program->streams[earlier]));
  CHECK_OK(TenonStreamWaitEvent(program->streams[later], program->event));
}

/* In a capture, one of its members. */
static int pick_stream(Program *program) {
  int at = below(program, STREAMS);
  while (program->recording && !program->is_member[at]) at = (at + 1) % STREAMS;
  return at;
}

/* NULL if the slot is empty, or has plain memory during a capture. */
static Slot *pick_tensor(Program *program, int on) {
  Slot *slot = &program->slots[below(program, SLOTS)];
  if (!slot->tensor || (program->recording && slot->owner >= 0)) return NULL;
  if (slot->owner >= 0 && slot->owner != on) {
    follow(program, on, slot->owner);
    slot->owner = on;
  }
  return slot;
}

static Slot *replace(Program *program, Handle tensor, int owner, float value) {
  Slot *slot = &program->slots[below(program, SLOTS)];
  RELEASE(slot->tensor);
  CHECK(program->cell_count < MAX_CELLS);
  *slot = (Slot){tensor, program->cell_count++, owner};
  program->cells[slot->cell] = value;
  return slot;
}

static void fill(Program *program, int on, Slot *slot) {
  float value = below(program, 100);
  fill_with(program->streams[on], slot->tensor, value);
  model(program, (Operation){FILL, 0, slot->cell, value});
}

static void allocate(Program *program, int on) {
  int64_t size = SIZES[below(program, 8) ? below(program, 2) : 2];
  int is_plain = !program->recording && !below(program, 5);
  Handle tensor = is_plain ? empty(device, size) : empty_on(program->streams[on], size);
  fill(program, on, replace(program, tensor, is_plain ? on : -1, NAN));
}

static void copy_or_call(Program *program, int on) {
  Slot *from = pick_tensor(program, on), *to = pick_tensor(program, on);
  if (!from || !to || from == to) return;
  int64_t *shape = describe(from->tensor)->shape;
  if (shape[0] != describe(to->tensor)->shape[0]) return;
  /* A view stands for its tensor. */
  Handle source = view(from->tensor, 0, 1, shape, NULL);
  Handle x = below(program, 3) ? from->tensor : source;
  float sign = below(program, 2) ? 1 : -1;
  int kind = below(program, 3);
  if (kind == 0) CHECK_OK(TenonStreamCopy(program->streams[on], x, to->tensor));
  if (kind != 0) {
    CHECK_OK(call_on(program->streams[on], kind == 1 ? axpy : declared_axpy,
                     ARGS(OBJECT(x), OBJECT(to->tensor), TenonAnyFloat(sign))));
  }
  model(program, (Operation){kind ? ADD : COPY, from->cell, to->cell, sign});
  RELEASE(source);
}

static void compare(Program *program, int on, const Slot *slot) {
  float expected = program->cells[slot->cell];
  Handle host;
  CHECK_OK(TenonStreamDownload(program->streams[on], slot->tensor, &host));
  for (int64_t i = 0; !isnan(expected) && i < describe(host)->shape[0]; ++i) {
    if (floats(host)[i] == expected) continue;
    printf("seed %u: element %ld is %g, not %g\n", program->first_seed, i, floats(host)[i], expected);
    exit(1);
  }
  RELEASE(host);
}

/* A step that a capture can have too. */
static void work(Program *program) {
  int on = pick_stream(program), choice = below(program, 10);
  Slot *slot = pick_tensor(program, on);
  if (choice < 3) {
    allocate(program, on);
  } else if (choice < 8) {
    copy_or_call(program, on);
  } else if (slot && choice == 8) {
    fill(program, on, slot);
  } else if (slot) {
    RELEASE(slot->tensor);
    slot->tensor = NULL;
  }
}

static void launch(Program *program, const Graph *graph) {
  CHECK_OK(TenonGraphLaunch(graph->handle, program->streams[pick_stream(program)]));
  for (int i = 0; i < graph->count; ++i) apply(program, graph->operations[i]);
}

static void capture(Program *program) {
  Graph recorded = {0}, *shared = &program->graphs[below(program, GRAPHS)];
  int first = pick_stream(program);
  Handle origin = program->streams[first];
  CHECK_OK(shared->handle ? TenonGraphBeginSharing(origin, shared->handle) : TenonGraphBegin(origin));
  program->recording = &recorded;
  for (int at = 0; at < STREAMS; ++at) program->is_member[at] = at == first;
  for (int step = below(program, CAPTURED_STEPS); step >= 0; --step) {
    if (below(program, 4)) {
      work(program);
    } else { /* a fork, or a join */
      int later = below(program, STREAMS);
      follow(program, later, pick_stream(program));
      program->is_member[later] = 1;
    }
  }
  program->recording = NULL;
  CHECK_OK(TenonGraphEnd(origin, &recorded.handle));
  Graph *place = &program->graphs[below(program, GRAPHS)];
  RELEASE(place->handle);
  *place = recorded;
  launch(program, place);
}

static void renew_stream(Program *program, int at) {
  RELEASE(program->streams[at]); /* this waits, so its plain tensors need no order */
  program->streams[at] = new_stream(device);
}

/* Leaves a new tensor for any thread, with its fill still queued, and takes the one before. */
static void trade(Program *program, int on) {
  Handle made = empty_on(program->streams[on], SIZES[1]);
  float value = below(program, 100);
  fill_with(program->streams[on], made, value);
  pthread_mutex_lock(&mailbox.lock);
  if (mailbox.tensor) replace(program, mailbox.tensor, -1, mailbox.value);
  mailbox.tensor = made;
  mailbox.value = value;
  pthread_mutex_unlock(&mailbox.lock);
}

static void take_a_step(Program *program) {
  int on = pick_stream(program), choice = below(program, 40);
  Graph *graph = &program->graphs[below(program, GRAPHS)];
  Slot *slot = pick_tensor(program, on);
  if (choice < 24) work(program);
  if (choice >= 24 && choice < 29 && graph->handle) launch(program, graph);
  if (choice >= 29 && choice < 32 && slot) compare(program, on, slot);
  if (choice == 32 || choice == 33) capture(program);
  if (choice == 34) follow(program, on, pick_stream(program));
  if (choice == 35) CHECK_OK(TenonStreamSynchronize(program->streams[on]));
  if (choice == 36) renew_stream(program, on);
  if (choice == 37) trade(program, on);
  if (choice == 38) {
    RELEASE(graph->handle);
    graph->handle = NULL;
  }
  if (choice == 39 && program->is_alone) {
    CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  }
}

static void run_program(unsigned seed, int is_alone) {
  Program *program = calloc(1, sizeof *program);
  program->seed = program->first_seed = seed;
  program->is_alone = is_alone;
  program->event = new_event();
  for (int at = 0; at < STREAMS; ++at) program->streams[at] = new_stream(device);
  for (int step = 0; step < STEPS; ++step) take_a_step(program);
  for (const Slot *slot = program->slots; slot < program->slots + SLOTS; ++slot) {
    if (slot->tensor) compare(program, slot->owner >= 0 ? slot->owner : 0, slot);
    RELEASE(slot->tensor);
  }
  for (int at = 0; at < GRAPHS; ++at) RELEASE(program->graphs[at].handle);
  release_all(program->streams, STREAMS);
  RELEASE(program->event);
  free(program);
}

static unsigned first_seed = 1, programs;

static void programs_on_one_thread(void) {
  for (unsigned i = 0; i < programs; ++i) run_program(first_seed + i, 1);
  RELEASE(mailbox.tensor);
  mailbox.tensor = NULL;
}

static void *run_programs(void *thread) {
  for (unsigned i = 0; i < programs / 3; ++i) {
    run_program(first_seed + programs * (1 + (uintptr_t)thread) + i, 0);
  }
  return NULL;
}

static void programs_on_three_threads(void) {
  run_threads(3, run_programs);
  RELEASE(mailbox.tensor);
}

int main(int argc, char **argv) {
  if (argc > 1) first_seed = atoi(argv[1]);
  programs = argc > 2 ? atoi(argv[2]) : scaled(24, 3);
  open_device();
  CHECK_OK(TenonFunctionDeclare(axpy, "x: float32[n], inout y: float32[n], a: float", &declared_axpy));
  run(programs_on_one_thread);
  run(programs_on_three_threads);
  RELEASE(declared_axpy);
  return close_device();
}

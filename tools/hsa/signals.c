/* Signals, the times of the work that completed them, and handlers that wait for them. */
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "stand_in.h"

/* The start has the layout of amd_signal_t, since HIP reads a handle as one. */
typedef struct {
  int64_t kind;
  _Atomic int64_t value;
  uint64_t mailbox, event, started, ended, reserved[2];
} Signal;

typedef struct Handler {
  struct Handler *next;
  hsa_signal_t signal;
  hsa_signal_condition_t condition;
  int64_t value;
  hsa_amd_signal_handler call;
  void *argument;
} Handler;

static Handler *handlers;
static bool handler_running;
static pid_t handler_process; /* a forked child has no thread for them */

static Signal *signal_of(hsa_signal_t signal) { return (Signal *)signal.handle; }

static bool signal_meets(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t value,
                         int64_t mask) {
  int64_t now = signal_of(signal)->value & mask;
  if (condition == HSA_SIGNAL_CONDITION_EQ) return now == value;
  if (condition == HSA_SIGNAL_CONDITION_NE) return now != value;
  if (condition == HSA_SIGNAL_CONDITION_LT) return now < value;
  return now >= value;
}

static void await_until(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t value,
                        int64_t mask, uint64_t deadline) {
  lock();
  while (!signal_meets(signal, condition, value, mask) && nanoseconds() < deadline) {
    await_change(deadline);
  }
  unlock();
}

/* A null signal is always met. */
void signal_await(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t value,
                  int64_t mask) {
  if (signal.handle) await_until(signal, condition, value, mask, UINT64_MAX);
}

void signal_complete(hsa_signal_t signal, uint64_t started) {
  if (!signal.handle) return;
  signal_of(signal)->started = started;
  signal_of(signal)->ended = nanoseconds();
  hsa_signal_subtract_relaxed(signal, 1);
}

hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t, const hsa_agent_t *,
                               hsa_signal_t *out) {
  Signal *signal = zeroed(sizeof *signal);
  signal->value = value;
  out->handle = (uintptr_t)signal;
  return OK;
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t value, uint32_t count,
                                   const hsa_agent_t *consumers, uint64_t, hsa_signal_t *out) {
  return hsa_signal_create(value, count, consumers, out);
}

/* A signal is never freed, since a handler or another queue's barrier may still name it. */
hsa_status_t hsa_signal_destroy(hsa_signal_t) { return OK; }

hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal) { return signal_of(signal)->value; }

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  lock();
  signal_of(signal)->value = value;
  wake_all();
  unlock();
}

void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_store_screlease(signal, value);
}

void hsa_signal_silent_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  signal_of(signal)->value = value;
}

void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  lock();
  signal_of(signal)->value += value;
  wake_all();
  unlock();
}

void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_add_relaxed(signal, -value);
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t value, uint64_t timeout,
                                             hsa_wait_state_t) {
  uint64_t now = nanoseconds();
  uint64_t deadline = timeout > UINT64_MAX - now ? UINT64_MAX : now + timeout;
  await_until(signal, condition, value, ALL_BITS, deadline);
  return signal_of(signal)->value;
}

static void append(Handler *handler) {
  lock();
  Handler **end = &handlers;
  while (*end) end = &(*end)->next;
  handler->next = NULL;
  *end = handler;
  wake_all();
  unlock();
}

/* The link to the oldest handler whose condition is met, or NULL. */
static Handler **find_due(void) {
  for (Handler **link = &handlers; *link; link = &(*link)->next) {
    const Handler *handler = *link;
    if (signal_meets(handler->signal, handler->condition, handler->value, ALL_BITS)) return link;
  }
  return NULL;
}

static Handler *take_due(void) {
  lock();
  handler_running = false;
  wake_all();
  Handler **link = find_due();
  while (!link) {
    await_change(UINT64_MAX);
    link = find_due();
  }
  Handler *handler = *link;
  *link = handler->next;
  handler_running = true;
  unlock();
  return handler;
}

static void *run_handlers(void *) {
  for (;;) {
    Handler *handler = take_due();
    bool again = handler->call(signal_of(handler->signal)->value, handler->argument);
    if (again) {
      append(handler);
    } else {
      free(handler);
    }
  }
  return NULL;
}

/* HIP 7 releases a launched graph in a handler, which crashes if exit is already destroying HIP's
 * globals. So exit first waits, for up to a second, until no handler is due or running. */
static void finish_handlers(void) {
  if (getpid() != handler_process) return;
  uint64_t deadline = nanoseconds() + BILLION;
  lock();
  while ((handler_running || find_due()) && nanoseconds() < deadline) await_change(deadline);
  unlock();
}

static void start_handlers(void) {
  handler_process = getpid();
  atexit(finish_handlers);
  spawn(run_handlers, NULL);
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition,
                                          hsa_signal_value_t value, hsa_amd_signal_handler call,
                                          void *argument) {
  static atomic_flag started = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&started)) start_handlers();
  Handler *handler = zeroed(sizeof *handler);
  *handler = (Handler){NULL, signal, condition, value, call, argument};
  append(handler);
  return OK;
}

/* Times are always kept. */
hsa_status_t hsa_amd_profiling_async_copy_enable(bool) { return OK; }
hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t *, int) { return OK; }

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t *out) {
  out->start = signal_of(signal)->started;
  out->end = signal_of(signal)->ended;
  return OK;
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal,
                                                   hsa_amd_profiling_async_copy_time_t *out) {
  out->start = signal_of(signal)->started;
  out->end = signal_of(signal)->ended;
  return OK;
}

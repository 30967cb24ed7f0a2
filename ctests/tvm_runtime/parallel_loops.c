#include <unistd.h>

#include "backend.h"
#include "fixtures.h"

TASK(note_thread) {
  ((pthread_t *)data)[task] = pthread_self();
  return 0;
}

static void each_task_has_a_thread_and_the_pool_starts_once(void) {
  pthread_t threads[4] = {0};
  CHECK(tasks_run(1) == 1 && count_threads() == 1);
  for (int round = 0; round < 10; ++round) CHECK_OK(launch(note_thread, threads, 0));
  CHECK(count_threads() == 4 && threads[0] == pthread_self());
  for (int i = 1; i < 4; ++i) {
    for (int j = 0; j < i; ++j) CHECK(threads[i] && threads[i] != threads[j]);
  }
}

/* Plain memory, so only the barriers order these writes and reads. */
TASK(pass_along) {
  int *cells = data;
  for (int round = 1; round <= scaled(300, 10); ++round) {
    cells[task] = round;
    if (task == round) usleep(2000);
    CHECK_OK(barrier(task, loop));
    CHECK(cells[(task + 1) % loop->num_task] == round);
    CHECK_OK(barrier(task, loop));
  }
  return 0;
}

TASK(leave_early) { return task == 1 ? 0 : barrier(task, loop); }

TASK(nest) {
  CHECK(tasks_run(0) == 1 && tasks_run(3) == 3);
  return meet(task, loop, data);
}

TASK(fail_in_one) {
  if (task == *(int *)data) return TenonErrorRaise("IndexError", "task %d gave up", task);
  CHECK(barrier(task, loop) == -1);
  return -1;
}

TASK(fail_inside) {
  int failing = 1;
  return task == 2 ? launch(fail_in_one, &failing, 2) : 0;
}

TASK(fail_silently) { return task == 3 ? 7 : 0; }

static void the_first_failure_reaches_the_caller(void) {
  for (int failing = 0; failing < 4; ++failing) {
    char message[32];
    snprintf(message, sizeof message, "task %d gave up", failing);
    CHECK_FAILS(launch(fail_in_one, &failing, 0), "IndexError", message);
    CHECK(tasks_run(0) == 4);
  }
  CHECK_FAILS(launch(fail_inside, NULL, 0), "IndexError", "task 1 gave up");
  CHECK_FAILS(launch(fail_silently, NULL, 0), "RuntimeError", "status 7");
}

static pthread_barrier_t all_launched;

TASK(wait_for_other_hosts) {
  if (task == 0) pthread_barrier_wait(&all_launched);
  return meet(task, loop, data);
}

/* No launch waits for another, though there are more at once than there are pools. */
static void *host_thread(void *number) {
  for (int round = 0; round < scaled(50, 2); ++round) {
    int count = 0, failing = 0;
    CHECK_OK(launch(wait_for_other_hosts, &count, (intptr_t)number % 2 ? 2 : 0));
    CHECK((intptr_t)number % 2 ? count == 2 : count == 4 || count == 1);
    CHECK_FAILS(launch(fail_in_one, &failing, 0), "IndexError", "task 0");
  }
  return NULL;
}

static void after_main(void) {
  if (tasks_run(0) != 4) _exit(1);
}

int main(void) {
  int cells[4], count = 0;
  load_defaults("4");
  each_task_has_a_thread_and_the_pool_starts_once();
  CHECK(tasks_run(0) == 4 && tasks_run(2) == 2 && tasks_run(4) == 4 && tasks_run(9) == 9);
  CHECK_OK(launch(pass_along, cells, 0));
  CHECK_OK(launch(leave_early, NULL, 0));
  CHECK_OK(launch(nest, &count, 0));
  CHECK(count == 4);
  the_first_failure_reaches_the_caller();
  CHECK(!pthread_barrier_init(&all_launched, NULL, 6));
  run_threads(6, host_thread);

  Loop foreign = {&count, 2};
  CHECK_FAILS(launch(NULL, NULL, 0), "ValueError", "flambda");
  CHECK_FAILS(launch(meet, &count, -1), "ValueError", "0 to 1024 tasks, not -1");
  CHECK_FAILS(launch(meet, &count, INT32_MAX), "ValueError", "not 2147483647");
  CHECK_FAILS(barrier(0, NULL), "ValueError", "barrier");
  CHECK_FAILS(barrier(0, &foreign), "ValueError", "barrier");
  return atexit(after_main);
}

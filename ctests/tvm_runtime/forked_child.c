/* Each case runs in a child: the number of threads is read once, and a child has none of them. */
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend.h"
#include "fixtures.h"

#define IN_CHILD(condition)                                    \
  do {                                                         \
    int status;                                                \
    pid_t child = fork();                                      \
    if (!child) alarm(120), CHECK(condition), _exit(0);        \
    CHECK(waitpid(child, &status, 0) == child && status == 0); \
  } while (0)

static int threads_for(const char *setting) {
  load_defaults(setting);
  return tasks_run(0);
}

static int threads_on_one_processor(const char *setting) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(!sched_setaffinity(0, sizeof one, &one));
  return threads_for(setting);
}

static int runs_here_and_in_a_child(void) {
  CHECK(tasks_run(0) == 3);
  IN_CHILD(tasks_run(0) == 3);
  return tasks_run(0) == 3;
}

static pthread_barrier_t step;

TASK(pause_for_fork) {
  if (task == 1) pthread_barrier_wait(&step), pthread_barrier_wait(&step);
  return 0;
}

static void *fork_or_launch(void *number) {
  if (number) {
    CHECK_OK(launch(pause_for_fork, NULL, 0));
  } else {
    pthread_barrier_wait(&step);
    IN_CHILD(runs_here_and_in_a_child());
    pthread_barrier_wait(&step);
  }
  return NULL;
}

int main(void) {
  const char *malformed[] = {NULL, "", "abc", "0", "-2", "2x", "1025", "99999999999999999999999"};
  for (int i = 0; i < scaled(COUNT(malformed), 1); ++i) {
    IN_CHILD(threads_on_one_processor(malformed[i]) == 1 && count_threads() == 1);
  }
  IN_CHILD(threads_on_one_processor("5") == 5);
  IN_CHILD(threads_for("1") == 1 && count_threads() == 1);

  CHECK(threads_for("3") == 3);
  /* To valgrind, what the parent's other threads held is lost in a child. */
  if (scaled(0, 1)) return 0;
  IN_CHILD(runs_here_and_in_a_child());
  CHECK(!pthread_barrier_init(&step, NULL, 2));
  run_threads(2, fork_or_launch);
  return 0;
}

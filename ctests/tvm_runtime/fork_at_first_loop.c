/* A child can run a parallel loop, however far its parent's first one had got. The thread pool's
 * shared state is cache-aligned, so each aligned allocation is a moment to fork at. */
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend.h"
#include "fixtures.h"

void *__libc_memalign(size_t alignment, size_t size);

static pid_t parent;
static sem_t reached;
static int is_finished;

int posix_memalign(void **out, size_t alignment, size_t size) {
  /* The pause only widens the moment. A fork that has to wait for this thread comes after it. */
  if (getpid() == __atomic_load_n(&parent, __ATOMIC_RELAXED)) sem_post(&reached), usleep(20000);
  *out = __libc_memalign(alignment, size);
  return !*out;
}

static void *first_loop(void *unused) {
  CHECK(tasks_run(0) == 2);
  __atomic_store_n(&is_finished, 1, __ATOMIC_RELEASE);
  sem_post(&reached);
  return unused;
}

int main(void) {
  if (getenv("UNDER_VALGRIND")) SKIP("valgrind replaces the allocator");
  load_defaults("2");
  CHECK(!sem_init(&reached, 0, 0));
  parent = getpid();
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, first_loop, NULL));
  do {
    int status;
    while (sem_wait(&reached)) continue;
    if (!fork()) alarm(120), _exit(tasks_run(0) != 2);
    CHECK(wait(&status) > 0 && status == 0);
  } while (!__atomic_load_n(&is_finished, __ATOMIC_ACQUIRE));
  CHECK(!pthread_join(thread, NULL));
  return 0;
}

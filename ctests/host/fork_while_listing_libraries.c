/* glibc leaves the lock of dl_iterate_phdr held in a child, so a fork waits while Tenon has it. */
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

typedef int (*Visit)(struct dl_phdr_info *, size_t, void *);

static int (*iterate)(Visit, void *);
static sem_t has_lock;
static __thread int pauses;

static int pause_with_lock(struct dl_phdr_info *library, size_t size, void *data) {
  (void)library, (void)size, (void)data;
  if (pauses) pauses = 0, sem_post(&has_lock), usleep(100000);
  return 1;
}

int dl_iterate_phdr(Visit visit, void *data) {
  if (!iterate) *(void **)&iterate = dlsym(RTLD_NEXT, "dl_iterate_phdr");
  iterate(pause_with_lock, NULL);
  return iterate(visit, data);
}

/* No compiler is found, even on a machine that has one. */
void *dlopen(const char *path, int mode) { return (void)path, (void)mode, NULL; }

static void *seek_compiler(void *unused) {
  TVMFFIAny image;
  pauses = 1;
  CHECK_FAILS(TenonCompile("", "sm_80", NULL, 0, &image), "RuntimeError", "cannot open NVRTC");
  CHECK(!pauses);
  return unused;
}

int main(void) {
  if (getenv("UNDER_VALGRIND")) SKIP("a child has lost the memory of its parent's other threads");
  pthread_t thread;
  int status;
  CHECK(!unsetenv("TENON_NVRTC_LIBRARY") && !sem_init(&has_lock, 0, 0));
  CHECK(!pthread_create(&thread, NULL, seek_compiler, NULL));
  while (sem_wait(&has_lock)) continue;
  if (!fork()) alarm(120), _exit(!dl_iterate_phdr(pause_with_lock, NULL));
  CHECK(wait(&status) > 0 && status == 0 && !pthread_join(thread, NULL));
  return 0;
}

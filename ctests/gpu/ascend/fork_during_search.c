/* Each use of kDLExtDev searches the loaded libraries for torch_npu, under the loader's lock. A
 * child that is forked meanwhile can still search. */
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

static atomic_bool is_over;

static void search(void) {
  int32_t count;
  CHECK(!TenonDeviceCount(kDLExtDev, &count) && count == 0);
}

static void *keep_searching(void *unused) {
  while (!is_over) search();
  return unused;
}

int main(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, keep_searching, NULL));
  for (int round = 0, status; round < 200; ++round) {
    /* The alarm only turns a hang into a failure. */
    if (!fork()) alarm(60), search(), _exit(0);
    CHECK(wait(&status) > 0 && status == 0);
  }
  is_over = 1;
  return pthread_join(thread, NULL);
}

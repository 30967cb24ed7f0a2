/* A process's first error does not wait for the dynamic loader, whose lock a library's initialiser
 * holds while it may be waiting for that very thread. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"

int main(void) {
  alarm(scaled(30, 300));
  void *library = dlopen(KERNEL("raises_at_load"), RTLD_NOW);
  CHECK(library && *(int *)dlsym(library, "errors_taken") == 1);

  /* A thread's first use of the globals does wait for that lock, so it holds none of Tenon's. */
  library = dlopen(KERNEL("registers_at_load"), RTLD_NOW);
  CHECK(library && !pthread_join(*(pthread_t *)dlsym(library, "rival"), NULL));
  return 0;
}

/* Loading the library and raising an error sets no signal handler, starts no thread and prints
 * nothing. Closing it leaves nothing behind that would crash. */
#define CHECK_UNLINKED
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

static void *library;

#define API(name) ((__typeof__(&name))dlsym(library, #name))

static void (*handler_of(int number))(int) {
  struct sigaction action = {0};
  sigaction(number, NULL, &action);
  return action.sa_handler;
}

static void *raise_then_close(void *unused) {
  API(TVMFFIErrorSetRaisedFromCStr)("ValueError", "left raised");
  CHECK(dlclose(library) == 0);
  return unused;
}

int main(void) {
  void (*handlers[32])(int);
  for (int number = 1; number < 32; ++number) handlers[number] = handler_of(number);
  FILE *output = tmpfile();
  int real_stderr = dup(2);
  dup2(fileno(output), 1);
  dup2(fileno(output), 2);

  TVMFFIObjectHandle module, error = NULL;
  if ((library = dlopen(LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL))) {
    API(TenonModuleLoad)("/no/such/file.so", &module);
    API(TVMFFIErrorMoveFromRaised)(&error);
    API(TVMFFIObjectDecRef)(error);
  }
  fflush(NULL);
  dup2(real_stderr, 2);

  CHECK(error != NULL);
  CHECK(lseek(fileno(output), 0, SEEK_END) == 0);
  CHECK(count_threads() == 1);
  for (int number = 1; number < 32; ++number) CHECK(handler_of(number) == handlers[number]);
  fclose(output);

  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, raise_then_close, NULL) && !pthread_join(thread, NULL));
  return 0;
}

/* Runs each of a simulator's own tests in a fresh process. Usage: LIBRARY INCOMPLETE_LIBRARY */
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rules.h"

const Sim *sim;
const char *library_path, *incomplete_path;

static struct {
  const char *name;
  void (*body)(void);
} tests[128];
static int test_count;

void add_test(const char *name, void (*body)(void)) {
  tests[test_count].name = name;
  tests[test_count++].body = body;
}

void expect(int64_t got, int64_t want, const char *broken, const char *code, int line) {
  bool violated = sim->take_violations() > 0;
  bool as_wanted = broken ? violated && strstr(sim->last_violation(), broken) : !violated;
  if (got == want && as_wanted) return;
  printf("line %d: %s gave %lld with violation '%s'; wanted %lld with '%s'\n", line, code,
         (long long)got, violated ? sim->last_violation() : "", (long long)want,
         broken ? broken : "");
  exit(1);
}

void use_device(int device) {
  OK(API(Init)(0));
#if HIP
  OK(hipSetDevice(device));
#else
  CUcontext context;
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
#endif
}

Stream new_stream(void) {
  Stream stream;
  OK(PICK(cuStreamCreate, hipStreamCreateWithFlags)(&stream, 1));
  return stream;
}

Stream start(void) {
  use_device(0);
  return new_stream();
}

Event new_event(unsigned flags) {
  Event event;
  OK(PICK(cuEventCreate, hipEventCreateWithFlags)(&event, flags));
  return event;
}

Address new_memory(size_t bytes) {
  Address address;
  OK(ALLOCATE(&address, bytes));
  return address;
}

unsigned char byte_at(Address address) { return *(unsigned char *)sim->peek((void *)address, 1); }

Executable end_and_instantiate(Stream stream) {
  Graph graph;
  Executable executable;
  OK(API(StreamEndCapture)(stream, &graph));
  OK(API(GraphInstantiateWithFlags)(&executable, graph, 0));
  OK(API(GraphDestroy)(graph));
  return executable;
}

int in_child(void (*body)(void)) {
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    body();
    exit(0);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) != child) abort();
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void on_thread(void *(*body)(void *), void *argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, argument) || pthread_join(thread, NULL)) abort();
}

int main(int argc, char **argv) {
  if (argc != 3 || !(sim = sim_open(argv[1]))) return 2;
  library_path = argv[1];
  incomplete_path = argv[2];
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  int failures = 0;
  for (int i = 0; i < test_count; i++) {
    int status = in_child(tests[i].body);
    if (status) printf("FAILED (%d): %s\n", status, tests[i].name);
    failures += status != 0;
  }
  printf("%d of %d tests passed\n", test_count - failures, test_count);
  return failures != 0;
}

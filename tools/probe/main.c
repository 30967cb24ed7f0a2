/* Runs the probe's rules. Starting a driver is slow, so they share a process until one of them
 * crashes or spoils it. Usage: LIBRARY, and on HIP also HSACO. */
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hsa_kernels.h"
#include "probe.h"

Stream stream, other, blocking;
Event event;
Address memory, spare;
Module module;
void *pinned;
const void *image = ".version 7.0\n.target sm_80\n.address_size 64\n"
                    ".visible .entry nothing()\n{\n  ret;\n}\n";

static void *library;
static bool spoiled;
static struct {
  const char *name;
  void (*body)(void);
} rules[256];
static int rule_count;

void add_rule(const char *name, void (*body)(void)) {
  rules[rule_count].name = name;
  rules[rule_count].body = body;
  rule_count++;
}

void *symbol(const char *name) {
  void *address = dlsym(library, name);
  if (!address && !strcmp(name, "cuEventElapsedTime")) return symbol("cuEventElapsedTime_v2");
  if (!address) {
    printf(" %s is missing", name);
    exit(1);
  }
  return address;
}

int allocate(Address *out, size_t bytes) { return EITHER(MemAlloc, Malloc)((void *)out, bytes); }
int begin(Stream on, int mode) { return API(StreamBeginCapture)(on, mode); }
void set_mode(int mode) { MUST(API(ThreadExchangeStreamCaptureMode)(&(Mode){mode})); }
void spoil(void) { spoiled = true; }

Event new_event(unsigned flags) {
  Event made;
  MUST(EITHER(EventCreate, EventCreateWithFlags)(&made, flags));
  return made;
}

void start_driver(void) {
  MUST(API(Init)(0));
#if !HIP
  CUcontext context;
  MUST(API(DevicePrimaryCtxRetain)(&context, 0));
  MUST(API(CtxPushCurrent)(context));
#endif
}

static void set_up(void) {
  MUST(EITHER(StreamCreate, StreamCreateWithFlags)(&stream, NON_BLOCKING));
  MUST(EITHER(StreamCreate, StreamCreateWithFlags)(&other, NON_BLOCKING));
  MUST(EITHER(StreamCreate, StreamCreateWithFlags)(&blocking, 0));
  event = new_event(0);
  MUST(allocate(&memory, 4096));
  MUST(allocate(&spare, 8));
  MUST(EITHER(MemHostAlloc, HostMalloc)(&pinned, 64, 1));
  MUST(API(ModuleLoadData)(&module, image));
}

/* False if the driver refuses, or the stream is still in a live capture. */
static bool destroy(Stream made) {
  if (!made) return true;
  Status status = 0;
  if (API(StreamIsCapturing)(made, &status) || (int)status == CAPTURING) return false;
  if ((int)status == NOT_CAPTURING && API(StreamSynchronize)(made)) return false;
  return API(StreamDestroy)(made) == 0;
}

static void tear_down(void) {
  set_mode(GLOBAL);
  Stream made[] = {stream, other, blocking};
  for (int i = 0; i < 3 && !spoiled; i++) spoiled = !destroy(made[i]);
}

/* Runs rules until one spoils the process. `next` moves first, so a crash skips only that rule. */
static void run_from(int *next) {
  start_driver();
  while (*next < rule_count && !spoiled) {
    int rule = (*next)++;
    alarm(30);
    printf("%s:", rules[rule].name);
    set_up();
    rules[rule].body();
    if (!spoiled) tear_down();
    printf("\n");
  }
}

static int do_nothing(const SimLaunch *launch) {
  (void)launch;
  return 0;
}

static const void *read_image(const char *path) {
  static _Alignas(8) char bytes[1 << 16];
  FILE *file = fopen(path, "rb");
  MUST(!file);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  MUST(size == 0 || !feof(file));
  fclose(file);
  return bytes;
}

int main(int argc, char **argv) {
  if (argc != 2 + HIP) {
    fprintf(stderr, "usage: probe LIBRARY%s\n", HIP ? " HSACO" : "");
    return 2;
  }
  library = dlopen(argv[1], RTLD_NOW);
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    return 2;
  }
  if (HIP) image = read_image(argv[2]);
  const Sim *sim = sim_open(argv[1]);
  if (sim) sim->define_kernel("nothing", "", do_nothing);
  hsa_define_kernel("nothing", "", do_nothing);
  setbuf(stdout, NULL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  int *next = mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int failures = 0;
  while (*next < rule_count) {
    int first = *next;
    pid_t child = fork();
    if (!child) {
      run_from(next);
      _exit(0); /* rules are broken on purpose, so skip the simulator's verdict at exit */
    }
    int status;
    if (waitpid(child, &status, 0) != child) return 2;
    if (WIFSIGNALED(status)) printf(" signal %d", WTERMSIG(status));
    if (status) printf("\n");
    if (*next == first) return 1; /* the driver does not even start */
    if (WIFEXITED(status) && WEXITSTATUS(status)) failures++;
  }
  return failures != 0;
}

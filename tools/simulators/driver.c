/* What every call passes through: the lock, the driver's life cycle, faults and violations. */
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core.h"

Options options = {.devices = SIM_DEVICES, .peers = 1};
SimCounters totals;
_Thread_local Thread thread = {.device_override = NO_DEVICE};

/* Recursive, because a kernel may use the controls. */
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool init_tried, initialized, forked, unloaded;

/* Moves to shared memory at init, so that a parent sees what its forked child did. */
static struct Log {
  _Atomic int64_t count;
  char text[512];
} private_log;
static struct Log *violations = &private_log;

static struct {
  char function[64], failed[64];
  int64_t countdown;
  int status;
} fault;

static struct {
  const char *name;
  int64_t count;
} calls[256];

void lock(void) {
  static uint64_t threads;
  pthread_mutex_lock(&mutex);
  if (!thread.id) thread.id = ++threads;
}

void unlock(void) { pthread_mutex_unlock(&mutex); }

bool hip_7(void) { return vendor.hip && options.version >= 70000000; }

int violation(int status, const char *format, ...) {
  char *text = violations->text;
  int used = snprintf(text, sizeof violations->text, "%s: ", thread.call ? thread.call : "host");
  va_list list;
  va_start(list, format);
  vsnprintf(text + used, sizeof violations->text - used, format, list);
  va_end(list);
  fprintf(stderr, "simulated %s: violation in %s\n", vendor.name, text);
  violations->count++;
  if (unloaded) _exit(SIM_EXIT_VIOLATION);
  return status;
}

int64_t violation_count(bool take) {
  int64_t count = violations->count;
  if (take) violations->count -= count;
  return count;
}

const char *violation_text(void) { return violations->text; }

void option_set(const char *name, int64_t value) {
#define OPTION(field) {#field, &options.field}
  static const struct {
    const char *name;
    int64_t *value;
  } known[] = {OPTION(devices), OPTION(version),         OPTION(stub),           OPTION(memory),
               OPTION(sticky),  OPTION(pageable_blocks), OPTION(refuse_pitches), OPTION(shutdown),
               OPTION(peers)};
  for (size_t i = 0; i < COUNT(known); i++) {
    if (strcmp(name, known[i].name)) continue;
    *known[i].value = value;
    if (options.devices > SIM_DEVICES) options.devices = SIM_DEVICES;
    for (int device = 0; options.sticky && device < SIM_DEVICES; device++) device_drain(device);
    return;
  }
  fprintf(stderr, "the simulator has no option '%s'\n", name);
  abort();
}

static size_t length_less_suffix(const char *name) {
  const char *suffix = strstr(name, "_v2");
  return suffix ? (size_t)(suffix - name) : strlen(name);
}

static bool same_function(const char *a, const char *b) {
  size_t length = length_less_suffix(a);
  return length == length_less_suffix(b) && !strncmp(a, b, length);
}

void fault_arm(const char *function, int64_t nth, int status) {
  snprintf(fault.function, sizeof fault.function, "%s", function ? function : "");
  fault.failed[0] = 0;
  fault.countdown = nth;
  fault.status = status;
  if (vendor.hip) thread.depth = 0; /* no set of the device from here on undoes an earlier one */
}

const char *fault_disarm(void) {
  fault.countdown = 0;
  return fault.failed[0] ? fault.failed : NULL;
}

static int fault_for(const char *call) {
  if (fault.countdown <= 0 || (fault.function[0] && !same_function(fault.function, call))) return 0;
  fault.countdown--;
  if (fault.countdown) return 0;
  snprintf(fault.failed, sizeof fault.failed, "%.*s", (int)length_less_suffix(call), call);
  return fault.status;
}

static void count_call(const char *call) {
  size_t i = 0;
  while (calls[i].name && calls[i].name != call) i++;
  calls[i].name = call;
  calls[i].count++;
}

int64_t call_count(const char *function) {
  int64_t count = 0;
  for (size_t i = 0; calls[i].name; i++) {
    if (!function || same_function(function, calls[i].name)) count += calls[i].count;
  }
  return count;
}

/* The status of a call that cannot run at all, or 0. */
static int refusal(int flags) {
  if (forked) {
    if (!strcmp(thread.call, "cuInit")) {
      violation(0, "called again after fork");
      raise(SIGSEGV); /* as the real driver does */
    }
    return violation(E_NOT_INITIALIZED, "called in a forked child");
  }
  if (thread.in_work) return violation(E_NOT_SUPPORTED, "called from a stream's work");
  if (options.stub && vendor.stub) return vendor.stub;
  if (options.shutdown) {
    return vendor.hip ? violation(E_DEINITIALIZED, "called after exit") : E_DEINITIALIZED;
  }
  if (!initialized && !(flags & BEFORE_INIT)) {
    if (vendor.hip) return driver_init(0);
    if (init_tried) return E_NOT_INITIALIZED;
    return violation(E_NOT_INITIALIZED, "called before %s", vendor.ascend ? "aclInit" : "cuInit");
  }
  if (!vendor.hip && (flags & NEEDS_CONTEXT)) {
    const Context *context = context_current();
    if (!context) return violation(E_INVALID_CONTEXT, "no context is current");
    if (!context->primary) return violation(E_INVALID_CONTEXT, "the host's own context is current");
    return context_check(context);
  }
  return 0;
}

bool enter(const char *call, int flags) {
  if (flags & MAY_BLOCK) pthread_testcancel();
  lock();
  thread.call = call;
  count_call(call);
  thread.forced_status = refusal(flags);
  if (thread.forced_status) return false;
  thread.forced_status = fault_for(call);
  bool gets_sticky_error = !(flags & (SURVIVES | BEFORE_INIT));
  if (!thread.forced_status && gets_sticky_error) thread.forced_status = (int)options.sticky;
  return !thread.forced_status || (flags & COMPLETES);
}

int leave(int status) {
  if (thread.forced_status) status = thread.forced_status;
  if (!hip_7() || (status && status != E_NOT_READY)) thread.last_error = status;
  thread.forced_status = 0;
  thread.call = NULL;
  unlock();
  return status;
}

int driver_last_error(const char *call, bool take) {
  lock();
  count_call(call);
  int status = init_tried && !initialized ? E_NO_DEVICE : thread.last_error;
  if (forked) violation(0, "%s called in a forked child", call);
  if (take) thread.last_error = 0;
  unlock();
  return status;
}

static void shut_down(void) {
  lock();
  options.shutdown = 1;
  unlock();
}

static void enter_child(void) {
  mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  forked = init_tried;
}

int driver_init(unsigned flags) {
  totals.inits++;
  if (flags) return E_INVALID_VALUE;
  if (!init_tried) {
    init_tried = true;
    struct Log *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) abort();
    memcpy(shared, violations, sizeof *shared);
    violations = shared;
    atexit(shut_down);
  }
  initialized = options.devices > 0;
  return initialized ? 0 : E_NO_DEVICE;
}

__attribute__((constructor)) static void on_load(void) {
  options.version = vendor.version;
  pthread_atfork(lock, unlock, enter_child);
  const char *text = getenv(vendor.options_variable);
  char name[32];
  long long value;
  int used;
  while (text && sscanf(text, "%31[^=]=%lld%n", name, &value, &used) == 2) {
    option_set(name, value);
    text += used;
    if (*text == ',') text++;
  }
}

__attribute__((destructor)) static void on_unload(void) {
  unloaded = true;
  if (!violations->count) return;
  fflush(NULL);
  _exit(SIM_EXIT_VIOLATION);
}

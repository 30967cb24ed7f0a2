/* Forking and exiting with a driver started, or not yet. */
#include <sys/wait.h>
#include <unistd.h>

#include "../device.h"

static Handle kept[6];

static void in_child(void (*body)(void)) {
  int status;
  pid_t child = fork();
  if (!child) body(), _exit(0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void use_the_cpu(void) {
  Handle on_host = new_stream(HOST), x = ramp(HOST, 8, 0), y = empty(HOST, 8), graph;
  CHECK_OK(TenonGraphBegin(on_host));
  CHECK_OK(TenonStreamCopy(on_host, x, y));
  CHECK_OK(TenonGraphEnd(on_host, &graph));
  CHECK_OK(TenonGraphLaunch(graph, on_host));
  CHECK(floats(y)[7] == 7);
  RELEASE(on_host, x, y, graph);
}

static void use_the_gpu(void) {
  open_device();
  close_device();
}

static void make_resources(void) {
  Handle on = kept[0] = new_stream(device), x = kept[1] = ramp(device, 8, 0);
  kept[2] = load_kernel(device), kept[3] = pinned(8);
  CHECK_OK(TenonEventCreate(device.device_type, 0, &kept[4]));
  CHECK_OK(TenonGraphBegin(on));
  CHECK_OK(launch_kernel(kept[2], on, x, x, 1));
  CHECK_OK(TenonGraphEnd(on, &kept[5]));
  CHECK_OK(TenonGraphLaunch(kept[5], on));
}

static void is_refused_and_releases_nothing(const char *why) {
  int64_t calls = sim->calls(NULL);
  Handle none;
  DLTensor prototype = vector(device, NULL, DIMS(8));
  CHECK_FAILS(TenonStreamCreate(device.device_type, 0, &none), "RuntimeError", why);
  CHECK_FAILS(TenonTensorEmpty(&prototype, &none), "RuntimeError", why);
  CHECK_FAILS(TenonGraphLaunch(kept[5], kept[0]), "RuntimeError", why);
  CHECK_FAILS(TenonStreamSynchronize(kept[0]), "RuntimeError", why);
  CHECK_FAILS(TenonEventSynchronize(kept[4]), "RuntimeError", why);
  release_all(kept, COUNT(kept));
  use_the_cpu();
  CHECK(sim->calls(NULL) == calls);
}

static void after_fork(void) {
  DLDevice chosen;
  unsetenv("TENON_DEVICE");
  CHECK_FAILS(TenonDeviceDefault(&chosen), "RuntimeError", "no default device");
  is_refused_and_releases_nothing("forked");
}

static void at_exit(void) {
  if (kept[0]) is_refused_and_releases_nothing("exiting");
}

static void after_cuda_shuts_down(void) {
  open_device();
  make_resources();
  sim->set("shutdown", 1);
  release_all(kept, COUNT(kept));
  CHECK(!TenonErrorTake() && !sim->counters().violations);
}

int main(void) {
  atexit(at_exit);
  const char *cuda = getenv("TENON_CUDA_LIBRARY");
  const char *file = cuda ? cuda : getenv("TENON_HIP_LIBRARY");
  if (!file) file = getenv("TENON_ASCEND_LIBRARY");
  use_the_cpu();
  CHECK(!dlopen(file, RTLD_NOW | RTLD_NOLOAD));
  in_child(use_the_gpu);
  if (cuda) in_child(after_cuda_shuts_down);
  open_device();
  make_resources();
  in_child(after_fork);
  CHECK_OK(TenonStreamSynchronize(kept[0]));
  CHECK(holds(kept[1], 0, 2) && !sim->counters().violations && sim->counters().inits == 1);
  return 0;
}

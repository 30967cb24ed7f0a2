/* A capture belongs to one thread, whatever the others do. */
#include <sched.h>

#include "device.h"

static Handle shared;

static void *begin_and_end_the_thread(void *unused) {
  CHECK_OK(TenonGraphBegin(shared));
  return unused;
}

static void *use_it_as_a_new_thread(void *unused) {
  Handle x = ramp(device, 8, 0), graph;
  CHECK(strong_count(x) == 1);
  fill_with(shared, x, 4);
  CHECK_OK(TenonStreamSynchronize(shared));
  CHECK(holds(x, 4, 0));
  CHECK_FAILS(TenonGraphEnd(shared, &graph), "RuntimeError", "no capture");
  RELEASE(x);
  return unused;
}

static void a_capture_ends_with_its_thread(void) {
  shared = new_stream(device);
  run_threads(1, begin_and_end_the_thread);
  run_threads(1, use_it_as_a_new_thread);
  run_threads(1, begin_and_end_the_thread);
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  RELEASE(shared);
}

static void *release_it(void *unused) {
  RELEASE(shared);
  return unused;
}

static void a_release_elsewhere_restores_the_first_thread_s_environment(void) {
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, native(stream), NULL));
  CHECK_OK(TenonGraphBegin(shared = new_stream(device)));
  /* The thread's table of streams grows meanwhile. */
  CHECK_OK(TVMFFIEnvSetStream(kDLOpenCL, 100, NULL, NULL));
  run_threads(1, release_it);
  CHECK(environment() == native(stream));
  CHECK_OK(TVMFFIEnvSetStream(device.device_type, device.device_id, NULL, NULL));
}

static pthread_mutex_t no_capture = PTHREAD_MUTEX_INITIALIZER;
static int is_over;

static void *fill_or_capture(void *captures) {
  while (captures && !__atomic_load_n(&is_over, __ATOMIC_RELAXED)) {
    pthread_mutex_lock(&no_capture);
    int status = TenonGraphBegin(stream);
    sched_yield();
    if (status) CHECK_FAILS(status, "RuntimeError", "another thread is using");
    if (!status) CHECK_OK(TenonGraphEnd(stream, NULL));
    pthread_mutex_unlock(&no_capture);
    sched_yield();
  }
  if (captures) return NULL;
  pthread_mutex_lock(&no_capture);
  Handle x = ramp(device, 1, 0);
  pthread_mutex_unlock(&no_capture);
  for (int round = 1, expected = 0; round < scaled(300, 10); ++round) {
    int status = TenonStreamFill(stream, x, &(float){round}, sizeof(float));
    if (status) CHECK_FAILS(status, "RuntimeError", "another thread");
    if (!status) expected = round;
    pthread_mutex_lock(&no_capture);
    CHECK(holds(x, expected, 0));
    pthread_mutex_unlock(&no_capture);
  }
  __atomic_store_n(&is_over, 1, __ATOMIC_RELAXED);
  RELEASE(x);
  return NULL;
}

static void work_that_races_a_capture_is_done_or_refused(void) { run_threads(2, fill_or_capture); }

static void *fail_to_begin(void *unused) {
  CHECK_FAILS(TenonGraphBegin(stream), "RuntimeError", "another thread is using");
  return unused;
}

PACKED(let_another_thread_try) {
  run_threads(1, fail_to_begin);
  return 0;
}

PACKED(capture_inside) {
  Handle graph;
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  RELEASE(graph);
  return 0;
}

PACKED(capture_inside_another_stream_s_call) {
  return call_packed(args[0].v_obj, capture_inside, NULL, 0);
}

static void only_the_calling_thread_may_capture_in_the_middle_of_a_call(void) {
  CHECK_OK(call_packed(stream, capture_inside, NULL, 0));
  Handle other = new_stream(device);
  CHECK_OK(call_packed(stream, capture_inside_another_stream_s_call, ARGS(OBJECT(other))));
  RELEASE(other);
  if (is_gpu) CHECK_OK(call_packed(stream, let_another_thread_try, NULL, 0));
}

int main(void) {
  open_device();
  run(a_capture_ends_with_its_thread);
  run(a_release_elsewhere_restores_the_first_thread_s_environment);
  run(work_that_races_a_capture_is_done_or_refused);
  run(only_the_calling_thread_may_capture_in_the_middle_of_a_call);
  return close_device();
}

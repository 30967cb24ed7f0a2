/* A pending cancellation does not act while a driver opens a device, makes a stream or waits. */
#include "../device.h"

static int is_finished;

static void *cancelled(void *unused) {
  CHECK(!pthread_cancel(pthread_self()));
  CHECK_OK(TenonDeviceSetCurrent(device.device_type, 1));
  Handle on = new_stream(numbered(1)), x = empty_on(on, 8);
  fill_with(on, x, 1);
  CHECK_OK(TenonStreamSynchronize(on));
  RELEASE(x, on);
  is_finished = 1;
  pthread_testcancel();
  return unused;
}

int main(void) {
  pthread_t thread;
  void *outcome;
  open_device();
  CHECK(!pthread_create(&thread, NULL, cancelled, NULL) && !pthread_join(thread, &outcome));
  CHECK(outcome == PTHREAD_CANCELED && is_finished);
  return close_device();
}

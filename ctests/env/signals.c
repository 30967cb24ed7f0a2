/* The signal check asks the host's interpreter, while it holds that interpreter's lock. */
#include "check.h"

static int locked, pending, asked;

static int lock(void) { return ++locked, 7; }
static void unlock(int state) { locked -= state == 7; }

static int check_signals(void) {
  asked += locked == 1;
  return pending ? -1 : 0;
}

int main(void) {
  CHECK(TVMFFIEnvCheckSignals() == 0);
  CHECK_OK(TVMFFIEnvRegisterCAPI("PyGILState_Ensure", (void *)lock));
  CHECK_OK(TVMFFIEnvRegisterCAPI("PyGILState_Release", (void *)unlock));
  CHECK_OK(TVMFFIEnvRegisterCAPI("PyErr_CheckSignals", (void *)check_signals));
  CHECK_FAILS(TVMFFIEnvRegisterCAPI("PyNo_Such", (void *)lock), "ValueError", "PyNo_Such");
  CHECK(TVMFFIEnvCheckSignals() == 0);
  pending = 1;
  CHECK(TVMFFIEnvCheckSignals() == -1 && TenonErrorTake() == NULL);
  CHECK(asked == 2 && locked == 0);
  return 0;
}

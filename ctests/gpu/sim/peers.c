/* Peer access. */
#include "rules.h"

TEST(peer_access_holds_one_way) {
  Stream stream = start();
  PICK(CUcontext, int) zero = PICK((CUcontext)sim->current_context(), 0);
  Address plain = new_memory(1);
  use_device(1);
  Stream other = new_stream();
  Address far = new_memory(1);
#define COPY(to, from) \
  PICK(cuMemcpyAsync(to, from, 1, other), hipMemcpyAsync(to, from, 1, hipMemcpyDefault, other))
#define ENABLE PICK(cuCtxEnablePeerAccess, hipDeviceEnablePeerAccess)
  OK(COPY(far, plain));
  CAUGHT(FILL(plain, 1, 1, other), 1, "wrong device");
  sim->set("peers", 0);
  IS(ENABLE(zero, 0), PICK(217, 101));
  sim->set("peers", 1);
  OK(ENABLE(zero, 0));
  IS(ENABLE(zero, 0), 704);
  OK(COPY(far, plain) || FILL(plain, 1, 1, other));
  IS(sim->counters().copies_through_host, 1);
  use_device(0);
  CAUGHT(FILL(far, 1, 1, stream), 1, "wrong device");
}

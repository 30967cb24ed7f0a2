#include <stdexcept>

#include "backend.h"

TASK(throw_in_one) {
  if (task == *static_cast<int *>(data)) throw std::runtime_error("thrown in a task");
  return barrier(task, loop);
}

int main() {
  load_defaults("2");
  for (int thrower = 0; thrower < 2; ++thrower) {
    CHECK_FAILS(launch(throw_in_one, &thrower, 0), nullptr, "thrown in a task");
  }
  CHECK(tasks_run(0) == 2);
  return 0;
}

// Which of tenon.hpp's allocations go through the host's allocator.
#include <tenon/tenon.hpp>

#include "check.h"
#include "throws.h"

static int refuse(DLTensor *, DLManagedTensorVersioned **, void *context,
                  void (*set_error)(void *, const char *, const char *)) {
  set_error(context, "MemoryError", "the host has none");
  return -1;
}

int main() {
  const DLDevice cpu = {kDLCPU, 0};
  const DLDataType float32 = tenon::dtype_of<float>();
  CHECK_OK(TVMFFIEnvSetDLPackManagedTensorAllocator(refuse, 0, nullptr));
  CHECK_THROWS(tenon::Tensor::empty({2, 3}, float32), "MemoryError", "the host has none");
  CHECK(tenon::Tensor::empty_plain({2, 3}, float32, cpu).size() == 6);
  CHECK(tenon::Tensor::empty_pinned({2, 3}, float32, cpu).size() == 6);
  CHECK_THROWS(tenon::Tensor::empty_pinned({-1}, float32, cpu), "ValueError", "");
  return 0;
}

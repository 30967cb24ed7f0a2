/* A kernel allocates from its thread's allocator, else the process's, else Tenon's own. */
#include "fixtures.h"

typedef void (*SetError)(void *context, const char *kind, const char *message);

static _Alignas(64) float pool[16];
static int loans;

static void end_loan(DLManagedTensorVersioned *tensor) {
  --loans;
  free(tensor);
}

static int from_pool(DLTensor *prototype, DLManagedTensorVersioned **out, void *context,
                     SetError set_error) {
  if (prototype->shape[0] > COUNT(pool)) {
    set_error(context, "MemoryError", "the pool is too small");
    return -1;
  }
  *out = malloc(sizeof **out);
  **out = (DLManagedTensorVersioned){{1, 0}, NULL, end_loan, 0, *prototype};
  (*out)->dl_tensor.data = pool;
  ++loans;
  return 0;
}

static int in_future_format(DLTensor *prototype, DLManagedTensorVersioned **out, void *context,
                            SetError set_error) {
  int status = from_pool(prototype, out, context, set_error);
  (*out)->version.major = 2;
  return status;
}

static int answer;

static int gives_nothing(DLTensor *prototype, DLManagedTensorVersioned **out, void *context,
                         SetError set_error) {
  (void)prototype, (void)out, (void)context, (void)set_error;
  return answer;
}

/* Gives 1 if the memory was the pool's, 0 if not, or -1. */
static int allocate(int64_t size) {
  DLTensor prototype = TenonDLTensor(NULL, F32, 1, &size);
  TVMFFIObjectHandle tensor;
  if (TVMFFIEnvTensorAlloc(&prototype, &tensor)) return -1;
  float *data = TVMFFITensorGetDLTensorPtr(tensor)->data;
  data[size - 1] = 1;
  TVMFFIObjectDecRef(tensor);
  return data == pool;
}

static void *finds_no_allocator(void *unused) {
  CHECK(!TVMFFIEnvGetDLPackManagedTensorAllocator() && allocate(4) == 0);
  return unused;
}

static void *finds_the_process_allocator(void *unused) {
  CHECK(TVMFFIEnvGetDLPackManagedTensorAllocator() == from_pool && allocate(4) == 1);
  DLPackManagedTensorAllocator previous = from_pool;
  CHECK_OK(TVMFFIEnvSetDLPackManagedTensorAllocator(gives_nothing, 0, &previous));
  CHECK(previous == NULL);
  for (answer = -1; answer <= 0; ++answer) CHECK_FAILS(allocate(4), NULL, "");
  return unused;
}

int main(void) {
  finds_no_allocator(NULL);
  CHECK_OK(TVMFFIEnvSetDLPackManagedTensorAllocator(from_pool, 0, NULL));
  CHECK(allocate(4) == 1);
  CHECK_FAILS(allocate(17), "MemoryError", "the pool is too small");
  run_threads(1, finds_no_allocator);

  DLPackManagedTensorAllocator previous;
  CHECK_OK(TVMFFIEnvSetDLPackManagedTensorAllocator(from_pool, 1, &previous));
  CHECK(previous == from_pool);
  run_threads(1, finds_the_process_allocator);

  CHECK_OK(TVMFFIEnvSetDLPackManagedTensorAllocator(in_future_format, 0, NULL));
  CHECK_FAILS(allocate(4), NULL, "version");
  CHECK(loans == 0);
  CHECK_OK(TVMFFIEnvSetDLPackManagedTensorAllocator(NULL, 1, NULL));
  finds_no_allocator(NULL);
  return 0;
}

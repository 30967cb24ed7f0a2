/* Ten million mixed calls, errors and tensors on four threads leave memory where it was. */
#include <malloc.h>
#include <unistd.h>

#include "fixtures.h"

enum { THREADS = 4, STAGES = 10 };

static int64_t operations_a_stage;
static pthread_barrier_t stage_done;
static size_t heap[STAGES], resident[STAGES];
static int released, wrapped;

PACKED(echo) { return TVMFFIAnyViewToOwnedAny(&args[0], result); }

PACKED(reject) { return TenonErrorRaise("ValueError", "argument count %d", num_args); }

static void call_and_release(TVMFFISafeCallType body, int expected) {
  TVMFFIObjectHandle function = make_function(body, &released, NULL);
  TVMFFIAny text = TenonAnyString("a string that is copied to the heap"), result = TenonAnyNone();
  CHECK(TVMFFIFunctionCall(function, &text, 1, &result) == expected);
  TVMFFIObjectDecRef(TenonErrorTake());
  TenonAnyRelease(&result);
  TVMFFIObjectDecRef(function);
}

static void tensor_round_trip(int64_t length) {
  int64_t shape[] = {2, length};
  DLTensor prototype = TenonDLTensor(NULL, F32, 2, shape);
  TVMFFIObjectHandle tensor, imported, wrapper;
  DLManagedTensorVersioned *lent;
  CHECK_OK(TVMFFIEnvTensorAlloc(&prototype, &tensor));
  CHECK_OK(TVMFFITensorToDLPackVersioned(tensor, &lent));
  TVMFFIObjectDecRef(tensor);
  CHECK_OK(TVMFFITensorFromDLPackVersioned(lent, 64, 1, &imported));
  CHECK_OK(TenonTensorWrap(&lent->dl_tensor, 0, &released, count_release, &wrapper));
  __atomic_add_fetch(&wrapped, 1, __ATOMIC_RELAXED);
  TVMFFIObjectDecRef(wrapper);
  TVMFFIObjectDecRef(imported);
}

static void copy_through_json(void) {
  TVMFFIAny parsed, copy, text;
  CHECK_OK(CALL(&parsed, "ffi.json.Parse", TenonAnyString("{\"a longer key\":[1,\"x\",2.5]}")));
  CHECK_OK(CALL(&copy, "ffi.DeepCopy", parsed));
  CHECK_OK(CALL(&text, "ffi.ToJSONGraphString", copy, TenonAnyNone()));
  TenonAnyRelease(&copy);
  CHECK_OK(CALL(&copy, "ffi.FromJSONGraphString", text));
  TenonAnyRelease(&text);
  CHECK_OK(CALL(&text, "ffi.StructuralEqual", parsed, copy, TenonAnyBool(0), TenonAnyBool(0)));
  CHECK(text.v_int64 == 1);
  TenonAnyRelease(&parsed);
  TenonAnyRelease(&copy);
}

static void replace_global(void) {
  TVMFFIObjectHandle function = make_function(echo, NULL, NULL);
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("soak.echo"), function, 1));
  TVMFFIObjectDecRef(function);
}

static void one_operation(unsigned choice, TVMFFIAny dict) {
  TVMFFIAny key = TenonAnyInt(choice / 64 % 100), result;
  switch (choice % 64) {
    case 0: return copy_through_json();
    case 1: return replace_global();
    case 2 ... 5: return call_and_release(reject, -1);
    case 6 ... 9:
      CHECK_FAILS(CALL(&result, "ffi.ArraySize", key), "TypeError", "argument #0");
      return;
    case 10 ... 25: return tensor_round_trip(1 + choice / 64 % 100);
    case 26 ... 33:
      CHECK_OK(CALL(&result, "ffi.DictSetItem", dict, key, TenonAnyString("a value on the heap")));
      return;
    case 34 ... 41: CHECK_OK(CALL(&result, "ffi.DictErase", dict, key)); return;
    default: return call_and_release(echo, 0);
  }
}

static size_t resident_bytes(void) {
  size_t pages = 0;
  FILE *statistics = fopen("/proc/self/statm", "r");
  CHECK(statistics && fscanf(statistics, "%*u %zu", &pages) == 1 && fclose(statistics) == 0);
  return pages * sysconf(_SC_PAGESIZE);
}

static void *work(void *number) {
  unsigned seed = (uintptr_t)number;
  TVMFFIAny dict;
  CHECK_OK(call_global("ffi.Dict", NULL, 0, &dict));
  for (int stage = 0; stage < STAGES; ++stage) {
    for (int64_t i = 0; i < operations_a_stage; ++i) one_operation(rand_r(&seed), dict);
    if (pthread_barrier_wait(&stage_done) == PTHREAD_BARRIER_SERIAL_THREAD) {
      heap[stage] = mallinfo2().uordblks + mallinfo2().hblkhd;
      resident[stage] = resident_bytes();
    }
    pthread_barrier_wait(&stage_done);
  }
  TenonAnyRelease(&dict);
  return NULL;
}

int main(void) {
  operations_a_stage = scaled(10000000, 4000) / THREADS / STAGES;
  CHECK(pthread_barrier_init(&stage_done, NULL, THREADS) == 0);
  run_threads(THREADS, work);
  CHECK(released == wrapped && wrapped > 0);
  printf("after the first tenth: heap %zu KiB, resident %zu KiB; at the end: %zu KiB, %zu KiB\n",
         heap[0] >> 10, resident[0] >> 10, heap[STAGES - 1] >> 10, resident[STAGES - 1] >> 10);
  /* One block lost by the rarest operation would add over 4 MiB. Valgrind counts for itself. */
  CHECK(scaled(0, 1) || heap[STAGES - 1] < heap[0] + (256 << 10));
  CHECK(scaled(0, 1) || resident[STAGES - 1] < resident[0] + (2 << 20));
  return 0;
}

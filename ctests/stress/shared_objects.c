/* Threads share, swap and release the same objects, and replace the globals that others call. */
#include "fixtures.h"

enum { THREADS = 4, SLOTS = 8 };

static TVMFFIObjectHandle slots[SLOTS];
static TVMFFIAny shared_map;
static int made, released;

PACKED(read_state) {
  *result = TenonAnyInt(*(int *)self);
  return 0;
}

static void free_state(void *state) {
  *(int *)state = 0;
  free(state);
  count_release(&released);
}

static void replace_or_remove(int remove) {
  TVMFFIAny result;
  if (remove) return CHECK_OK(CALL(&result, "ffi.FunctionRemoveGlobal", TenonAnyString("stress")));
  int *state = malloc(sizeof *state);
  *state = 42;
  TVMFFIObjectHandle function = make_function(read_state, state, free_state);
  __atomic_add_fetch(&made, 1, __ATOMIC_RELAXED);
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("stress"), function, 1));
  TVMFFIObjectDecRef(function);
}

static void call_if_there(void) {
  TVMFFIObjectHandle function;
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionGetGlobal(BYTES("stress"), &function));
  CHECK(!function || (TVMFFIFunctionCall(function, NULL, 0, &result) == 0 && result.v_int64 == 42));
  TVMFFIObjectDecRef(function);
}

/* Leaves a new array in a slot, around what another thread left there or in its place. */
static void swap_slot(unsigned choice) {
  TVMFFIObjectHandle *slot = &slots[choice % SLOTS], array, witness = make_witness(&released);
  TVMFFIObjectHandle old = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
  __atomic_add_fetch(&made, 1, __ATOMIC_RELAXED);
  TVMFFIAny items[] = {TenonAnyObject(witness), shared_map, TenonAnyObject(old)};
  CHECK_OK(TenonArrayCreate(items, choice % 101 ? 3 : 2, &array));
  TVMFFIObjectDecRef(__atomic_exchange_n(slot, array, __ATOMIC_ACQ_REL));
  TVMFFIObjectDecRef(witness);
  TVMFFIObjectDecRef(old);
}

static void read_shared_map(void) {
  TVMFFIAny value;
  CHECK_OK(CALL(&value, "ffi.MapGetItem", shared_map, TenonAnyString("the only key")));
  CHECK_TEXT(&value, "the only value");
  TenonAnyRelease(&value);
  CHECK_FAILS(CALL(&value, "ffi.MapGetItem", shared_map, TenonAnyInt(1)), "KeyError", "1");
}

static void *work(void *number) {
  unsigned seed = (uintptr_t)number;
  for (int64_t i = 0; i < scaled(200000, 500); ++i) {
    unsigned choice = rand_r(&seed);
    switch (choice % 8) {
      case 0: replace_or_remove(choice / 8 % 4 == 0); break;
      case 1: read_shared_map(); break;
      case 2 ... 4: swap_slot(choice / 8); break;
      default: call_if_there();
    }
  }
  return NULL;
}

int main(void) {
  CHECK_OK(CALL(&shared_map, "ffi.Map", TenonAnyString("the only key"),
                TenonAnyString("the only value")));
  run_threads(THREADS, work);
  replace_or_remove(1);
  for (int i = 0; i < SLOTS; ++i) TVMFFIObjectDecRef(slots[i]);
  CHECK(made > 0 && released == made && strong_count(shared_map.v_obj) == 1);
  TenonAnyRelease(&shared_map);
  return 0;
}

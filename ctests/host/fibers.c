/* Errors and deep walks work on a fiber, whose small stack is not its thread's. */
#include <sys/mman.h>
#include <ucontext.h>

#include "fixtures.h"

enum { kGuard = 64 << 10, kStack = 16 << 10 };

static TVMFFIAny nested;
static ucontext_t home, fibers[2];
static int running, finished;

static void first_error_has_a_backtrace(void) {
  TVMFFIErrorSetRaisedFromCStr("ValueError", "on a fiber");
  TVMFFIObjectHandle error = TenonErrorTake();
  CHECK(bytes_contain(TVMFFIErrorGetCellPtr(error)->backtrace, "first_error_has_a_backtrace"));
  TVMFFIObjectDecRef(error);
  ++finished;
}

static void deep_walks(void) {
  TVMFFIAny no = TenonAnyBool(0), text, copy, answer;
  CHECK_OK(CALL(&text, "ffi.json.Stringify", nested, TenonAnyNone()));
  CHECK_OK(CALL(&copy, "ffi.json.Parse", text));
  CHECK_OK(CALL(&answer, "ffi.StructuralEqual", nested, copy, no, no));
  CHECK(answer.v_int64);
  CHECK_OK(CALL(&answer, "ffi.StructuralHash", nested, no, no));
  TenonAnyRelease(&text), TenonAnyRelease(&copy);
  const char *walks[] = {"ffi.DeepCopy", "ffi.ReprPrint", "ffi.RecursiveHash"};
  for (int i = 0; i < COUNT(walks); ++i) {
    CHECK_OK(CALL(&answer, walks[i], nested));
    TenonAnyRelease(&answer);
  }
  ++finished;
}

static TVMFFIAny kept_callbacks[2];

static int print_seven(TVMFFIAny callback, TVMFFIAny *text) {
  TVMFFIAny seven = TenonAnyInt(7);
  *text = TenonAnyNone();
  return TVMFFIFunctionCall(callback.v_obj, &seven, 1, text);
}

/* A hook that lets the other fiber run, in the middle of a walk, and then continues its own. */
PACKED(yield) {
  TVMFFIAny text;
  CHECK_OK(TVMFFIAnyViewToOwnedAny(&args[1], &kept_callbacks[running]));
  CHECK(!swapcontext(&fibers[running], &home));
  CHECK_OK(print_seven(args[1], &text));
  CHECK_TEXT(&text, "7");
  *result = TenonAnyString("yielded");
  return 0;
}

static void no_cleanup(void *object, int flags) { (void)object, (void)flags; }

static TVMFFIObject yielding = {.combined_ref_count = 1 | 1ull << 32, .deleter = no_cleanup};

static void interrupted_walk(void) {
  TVMFFIAny items, text;
  CHECK_OK(CALL(&items, "ffi.Array", TenonAnyObject(&yielding), nested));
  CHECK_OK(CALL(&text, "ffi.ReprPrint", items));
  CHECK(bytes_contain(TenonAnyGetText(&text), "yielded"));
  TenonAnyRelease(&items), TenonAnyRelease(&text);
  ++finished;
}

/* Runs `count` fibers in turn, until they have all returned. */
static void run_fibers(int count, void (*body)(void)) {
  size_t size = count * (kGuard + kStack);
  char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED && !mprotect(memory, kGuard, PROT_NONE));
  for (running = 0; running < count; ++running) {
    ucontext_t *fiber = &fibers[running];
    CHECK(!getcontext(fiber));
    fiber->uc_stack = (stack_t){.ss_sp = memory + running * (kGuard + kStack) + kGuard};
    fiber->uc_stack.ss_size = kStack;
    fiber->uc_link = &home;
    makecontext(fiber, body, 0);
  }
  for (running = finished = 0; finished < count; running = (running + 1) % count)
    CHECK(!swapcontext(&home, &fibers[running]));
  CHECK(!munmap(memory, size));
}

static void *run_all(void *unused) {
  run_fibers(1, first_error_has_a_backtrace);
  run_fibers(1, deep_walks);
  run_fibers(2, interrupted_walk);
  /* The hooks returned in the order that they began, which is not that of one stack. */
  for (int i = 0; i < COUNT(kept_callbacks); ++i) {
    TVMFFIAny text;
    CHECK_FAILS(print_seven(kept_callbacks[i], &text), "RuntimeError", "after the hook returned");
    TenonAnyRelease(&kept_callbacks[i]);
  }
  return unused;
}

int main(void) {
  if (getenv("UNDER_VALGRIND")) SKIP("valgrind takes a switch to a nearby stack for a large frame");
  nested = TenonAnyInt(1);
  for (int depth = 0; depth < 10000; ++depth) {
    TVMFFIAny inner = nested;
    CHECK_OK(CALL(&nested, "ffi.Array", inner));
    TenonAnyRelease(&inner);
  }
  yielding.type_index = TVMFFITypeGetOrAllocIndex(BYTES("test.Yields"), -1, 1, 0, 1, kTVMFFIObject);
  TVMFFIAny hook = TenonAnyObject(make_function(yield, NULL, NULL));
  CHECK_OK(TVMFFITypeRegisterAttr(yielding.type_index, BYTES("__ffi_repr__"), &hook));
  run_threads(1, run_all);
  run_all(NULL);
  TenonAnyRelease(&nested), TenonAnyRelease(&hook);
  return 0;
}

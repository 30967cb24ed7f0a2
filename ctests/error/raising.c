/* Making, raising, taking and formatting errors. */
#include "fixtures.h"

static TVMFFIObjectHandle make_error(const char *kind, const char *message, const char *backtrace,
                                     TVMFFIObjectHandle cause, TVMFFIObjectHandle context) {
  TVMFFIObjectHandle error;
  CHECK_OK(TVMFFIErrorCreateWithCauseAndExtraContext(BYTES(kind), BYTES(message), BYTES(backtrace),
                                                     cause, context, &error));
  return error;
}

static void texts_are_copied_to_their_size(void) {
  TVMFFIObjectHandle error;
  TVMFFIByteArray kind = {"KeyErrors", 8}, message = {"a\0bc", 3}, backtrace = {NULL, 0};
  CHECK_OK(TVMFFIErrorCreate(&kind, &message, &backtrace, &error));
  TVMFFIErrorCell *cell = TVMFFIErrorGetCellPtr(error);
  CHECK(TVMFFIObjectGetTypeIndex(error) == kTVMFFIError && !strcmp(cell->kind.data, "KeyError"));
  CHECK(cell->message.size == 3 && !memcmp(cell->message.data, "a\0b", 4));
  CHECK(!cell->backtrace.size && !cell->cause_chain && !cell->extra_context);

  cell->update_backtrace(error, BYTES("one\n"), kTVMFFIBacktraceUpdateModeAppend);
  cell->update_backtrace(error, &cell->backtrace, kTVMFFIBacktraceUpdateModeAppend);
  CHECK(bytes_equal(cell->backtrace, "one\none\n"));
  cell->update_backtrace(error, BYTES("two\n"), kTVMFFIBacktraceUpdateModeReplace);
  CHECK(bytes_equal(cell->backtrace, "two\n"));
  TVMFFIObjectDecRef(error);
}

static void appending_frames_seldom_copies_the_trace(void) {
  TVMFFIObjectHandle error = make_error("E", "", "first\n", NULL, NULL);
  TVMFFIErrorCell *cell = TVMFFIErrorGetCellPtr(error);
  int moves = 0;
  for (size_t frames = 2; frames <= 5000; ++frames) {
    const char *before = cell->backtrace.data;
    cell->update_backtrace(error, BYTES("frame\n"), kTVMFFIBacktraceUpdateModeAppend);
    moves += cell->backtrace.data != before;
    CHECK(cell->backtrace.size == 6 * frames);
    CHECK(!strcmp(cell->backtrace.data + cell->backtrace.size - 6, "frame\n"));
  }
  CHECK(moves <= 20 && !memcmp(cell->backtrace.data, "first\nframe\n", 12));
  TVMFFIObjectDecRef(error);
}

static void slot_holds_one_reference(void) {
  TVMFFIObjectHandle error = make_error("E", "", "", NULL, NULL);
  TVMFFIErrorSetRaised(error);
  TVMFFIErrorSetRaised(error);
  CHECK(strong_count(error) == 2);
  CHECK(TenonErrorTake() == error && strong_count(error) == 2 && TenonErrorTake() == NULL);
  TVMFFIObjectDecRef(error);
  TVMFFIErrorSetRaised(error);
  TVMFFIErrorSetRaisedFromCStr("IndexError", "newer");
  CHECK(strong_count(error) == 1);
  CHECK_FAILS(-1, "IndexError", "newer");
  TVMFFIObjectDecRef(error);
}

static void messages_come_from_parts_and_formats(void) {
  const char *parts[] = {"expected ", NULL, "3", ", not counted"};
  TVMFFIErrorSetRaisedFromCStrParts("TypeError", parts, 3);
  TVMFFIObjectHandle error = TenonErrorTake();
  CHECK(bytes_equal(TVMFFIErrorGetCellPtr(error)->message, "expected 3"));
  TVMFFIObjectDecRef(error);

  for (int width = 250; width < 260; ++width) {
    CHECK(TenonErrorRaise("ValueError", "%*d", width, 42) == -1);
    error = TenonErrorTake();
    TVMFFIByteArray message = TVMFFIErrorGetCellPtr(error)->message;
    CHECK(message.size == (size_t)width && !strcmp(message.data + width - 2, "42"));
    TVMFFIObjectDecRef(error);
  }
}

static void *raise_own_error(void *thread) {
  char message[] = {(char)('a' + (intptr_t)thread), 0};
  CHECK(TenonErrorTake() == NULL);
  for (int i = 0; i < 20; ++i) {
    TVMFFIErrorSetRaisedFromCStr("ValueError", message);
    CHECK_FAILS(-1, "ValueError", message);
  }
  return NULL;
}

static void each_thread_has_its_own_slot(void) {
  TVMFFIErrorSetRaisedFromCStr("KeyError", "main's");
  run_threads(4, raise_own_error);
  CHECK_FAILS(-1, "KeyError", "main's");
}

static void raise_and_take(void *count) {
  TVMFFIErrorSetRaisedFromCStr("ValueError", "from a deleter");
  CHECK_FAILS(-1, "ValueError", "from a deleter");
  count_release(count);
}

static void replaced_error_may_raise_as_it_goes(void) {
  int released = 0;
  TVMFFIObjectHandle context;
  CHECK_OK(TVMFFIObjectCreateOpaque(&released, kTVMFFIOpaquePyObject, raise_and_take, &context));
  TVMFFIObjectHandle error = make_error("E", "", "", NULL, context);
  TVMFFIErrorSetRaised(error);
  TVMFFIObjectDecRef(error);
  TVMFFIObjectDecRef(context);
  TVMFFIErrorSetRaisedFromCStr("KeyError", "the newer error");
  CHECK(released == 1);
  CHECK_FAILS(-1, "KeyError", "the newer error");
}

static void context_that_a_caller_stored_is_released(void) {
  int released = 0;
  TVMFFIObjectHandle error = make_error("E", "", "", NULL, NULL);
  TVMFFIErrorGetCellPtr(error)->extra_context = make_witness(&released);
  TVMFFIObjectDecRef(error);
  CHECK(released == 1);
}

static void printing_reads_like_a_python_traceback(void) {
  TVMFFIObjectHandle cause = make_error("OSError", "disk full", "", NULL, NULL);
  TVMFFIObjectHandle error = make_error("RuntimeError", "save failed", "  inner\n  outer\n", cause,
                                        NULL);
  CHECK(TVMFFIErrorGetCellPtr(error)->cause_chain == cause && strong_count(cause) == 2);
  TVMFFIErrorSetRaised(error);
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  CHECK(TenonErrorPrint(stream) == 1 && !TenonErrorTake());
  fclose(stream);
  const char *in_order[] = {"OSError: disk full", "outer", "inner", "RuntimeError: save failed\n"};
  const char *at = text;
  for (int i = 0; i < COUNT(in_order); ++i) CHECK(at = strstr(at, in_order[i]));
  CHECK(!strcmp(at, in_order[3]));
  free(text);

  /* A caller can close the chain into a ring. */
  TVMFFIAny formatted;
  TVMFFIErrorGetCellPtr(cause)->cause_chain = error;
  CHECK_OK(TenonErrorFormat(error, &formatted));
  TVMFFIErrorGetCellPtr(cause)->cause_chain = NULL;
  CHECK_FAILS(TenonErrorFormat(formatted.v_obj, &(TVMFFIAny){0}), "TypeError", "ffi.String");
  TenonAnyRelease(&formatted);
  TVMFFIObjectDecRef(error);
  TVMFFIObjectDecRef(cause);
}

static void failure_that_raised_nothing_is_still_printed(void) {
  char text[100] = "";
  FILE *stream = fmemopen(text, sizeof text, "w");
  CHECK(TenonErrorPrint(stream) == 1 && !fclose(stream) && strstr(text, "without raising"));
}

int main(void) {
  texts_are_copied_to_their_size();
  appending_frames_seldom_copies_the_trace();
  slot_holds_one_reference();
  messages_come_from_parts_and_formats();
  each_thread_has_its_own_slot();
  replaced_error_may_raise_as_it_goes();
  context_that_a_caller_stored_is_released();
  printing_reads_like_a_python_traceback();
  failure_that_raised_nothing_is_still_printed();
  return 0;
}

/* With the host's memory gone, what would grow a list is a MemoryError, and releasing still works.
 *
 * A cap on address space would stop the simulator too, so this program replaces malloc and
 * mmap, and refuses only the library's own requests. */
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../device.h"

/* The library serves requests up to kSmall from a reserve. Each count makes a list outgrow that. */
enum { kSmall = 16 << 10, kTensors = 30000, kHeld = 6000, kEvents = 600, kStreams = 2100 };
static Handle handles[kTensors];

static uintptr_t code_start, code_size;
static size_t largest = SIZE_MAX;

static void refuse_large(void) { largest = kSmall; }
static void refuse_all(void) { largest = 0; }
static void refuse_none(void) { largest = SIZE_MAX; }

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
#define IS_REFUSED(size) \
  ((size) > largest && (uintptr_t)__builtin_return_address(0) - code_start < code_size)
void *malloc(size_t size) { return IS_REFUSED(size) ? NULL : __libc_malloc(size); }
void *calloc(size_t n, size_t size) { return IS_REFUSED(n * size) ? NULL : __libc_calloc(n, size); }
void *realloc(void *old, size_t n) { return IS_REFUSED(n) ? NULL : __libc_realloc(old, n); }
void *mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
  if (IS_REFUSED(size)) return MAP_FAILED;
  return (void *)syscall(SYS_mmap, at, size, access, flags, file, offset);
}

PACKED(run_nothing) { return 0; }

static int find_code(struct dl_phdr_info *file, size_t size, void *unused) {
  (void)size, (void)unused;
  for (int i = 0; strstr(file->dlpi_name, "libtvm_ffi") && i < file->dlpi_phnum; ++i) {
    const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    code_start = file->dlpi_addr + segment->p_vaddr, code_size = segment->p_memsz;
  }
  return 0;
}

/* Repeats `step` with `count` from 0 until it fails, which must be for want of memory. */
#define UNTIL_MEMORY_ERROR(count, step)                                                \
  for (refuse_large(), count = 0; !(step); ++count) CHECK(count + 1 < COUNT(handles)); \
  CHECK_FAILS(-1, "MemoryError", "")

static void the_cache_takes_back_any_number_of_blocks(void) {
  for (int i = 0; i < kTensors; ++i) handles[i] = i % 2 ? empty(device, 1) : empty(device, 100);
  refuse_all();
  release_all(handles, kTensors);
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  refuse_none();
  CHECK(memory_size(device, "used") == 0 && memory_size(device, "cached") == 0);
}

static void a_block_that_the_cache_could_not_take_back_is_refused(void) {
  DLTensor prototype = vector(device, NULL, DIMS(1024));
  int count;
  UNTIL_MEMORY_ERROR(count, TenonTensorEmpty(&prototype, &handles[count]));
  CHECK(count > 0);
  release_all(handles, count);
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  UNTIL_MEMORY_ERROR(count, TenonStreamEmpty(stream, &prototype, &handles[count]));
  release_all(handles, count);
  refuse_none();
  CHECK(count > 0 && memory_size(device, "used") == 0);
}

static void any_number_of_handles_can_wait_for_a_capture_to_end(void) {
  for (int i = 0; i < kEvents; ++i) handles[i] = new_event();
  CHECK_OK(TenonGraphBegin(stream));
  refuse_all();
  release_all(handles, kEvents);
  CHECK(sim->counters().events >= kEvents); /* the capture has one of its own */
  CHECK_OK(TenonGraphEnd(stream, NULL));
  refuse_none();
  CHECK(sim->counters().events <= 1);
}

static void a_stream_that_cannot_be_listed_is_refused_and_stays_the_caller_s(void) {
  if (is_ascend) return; /* a card has fewer streams than that */
  static void *natives[kStreams];
  int count = 0, released = 0;
  for (int i = 0; i < kStreams; ++i) natives[i] = sim->stream_create(0, false);
  refuse_large();
  while (!TenonStreamWrap(device.device_type, 0, natives[count], &released, count_release,
                          &handles[count])) {
    CHECK(++count < kStreams);
  }
  CHECK_FAILS(-1, "MemoryError", "");
  refuse_all();
  release_all(handles, count);
  refuse_none();
  CHECK(released == count);
  for (int i = 0; i < kStreams; ++i) CHECK_OK(sim->stream_destroy(natives[i]));
}

/* The stream holds two sets of tensors: one whose owners let go at once, and one that arrives while
 * there is no memory to sweep the first into. */
static void a_stream_keeps_its_tensors_until_its_work_is_done(void) {
  Handle base = empty(device, 1), ignore = make_function(run_nothing, NULL, NULL);
  int released = 0;
  for (int i = 0; i < 2 * kHeld; ++i) handles[i] = alias(base, 0, &released);
  for (int i = 0; i < 2 * kHeld; ++i) {
    if (i == kHeld) release_all(handles, kHeld), refuse_large();
    CHECK_OK(call_on(stream, ignore, ARGS(OBJECT(handles[i]))));
  }
  release_all(handles + kHeld, kHeld);
  CHECK_OK(TenonStreamSynchronize(stream));
  refuse_none();
  CHECK(released == 2 * kHeld);
  RELEASE(base, ignore);
}

static void a_capture_records_any_number_of_events(void) {
  Handle graph;
  for (int i = 0; i < 2 * kEvents; ++i) handles[i] = new_event();
  CHECK_OK(TenonGraphBegin(stream));
  refuse_large();
  for (int i = 0; i < 2 * kEvents; ++i) CHECK_OK(TenonEventRecord(handles[i], stream));
  refuse_none();
  CHECK_OK(TenonGraphEnd(stream, &graph));
  release_all(handles, 2 * kEvents);
  RELEASE(graph);
}

static void long_lists_are_refused(void) {
  static char list[5000 * sizeof "int8,"];
  for (char *end = list; end + sizeof "int8," < list + sizeof list;) end = stpcpy(end, "int8,");
  list[strlen(list) - 1] = 0;
  Handle image = load_image(device), kernel;
  static TVMFFIAny ones[5000];
  TVMFFIAny shape, result = TenonAnyNone();
  for (int i = 0; i < COUNT(ones); ++i) ones[i] = TenonAnyInt(1);
  CHECK_OK(call_global("ffi.Array", ones, COUNT(ones), &shape));
  refuse_large();
  CHECK_FAILS(CALL(&result, "tenon.StreamEmpty", OBJECT(stream), shape, TenonAnyString("int8")),
              "MemoryError", "");
  CHECK_FAILS(TenonImageGetKernel(image, "axpy", list, &kernel), "MemoryError", "");
  refuse_none();
  RELEASE(image, shape.v_obj);
}

int main(void) {
  if (getenv("UNDER_VALGRIND")) SKIP("valgrind replaces malloc itself");
  dl_iterate_phdr(find_code, NULL);
  open_device();
  run(a_block_that_the_cache_could_not_take_back_is_refused);
  run(the_cache_takes_back_any_number_of_blocks);
  run(any_number_of_handles_can_wait_for_a_capture_to_end);
  run(a_stream_that_cannot_be_listed_is_refused_and_stays_the_caller_s);
  run(a_stream_keeps_its_tensors_until_its_work_is_done);
  run(a_capture_records_any_number_of_events);
  run(long_lists_are_refused);
  return close_device();
}

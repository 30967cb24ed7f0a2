/* Copies and fills, through any strides. */
#include "random_views.h"

static void any_strides_between_any_places(void) {
  Handle on_host = new_stream(HOST), memory = pinned(1);
  DLDevice places[] = {device, HOST, describe(memory)->device};
  int count = is_gpu ? COUNT(places) : 1;
  for (int from = 0; from < count; ++from) {
    for (int to = 0; to < count; ++to) {
      copy_random_views(stream, places[from], places[to], 0, scaled(is_gpu ? 60 : 500, 3));
      copy_random_views(on_host, places[from], places[to], 0, scaled(10, 1));
    }
  }
  RELEASE(on_host, memory);
}

static void only_views_that_share_an_element_overlap(void) {
  copy_random_views(stream, device, device, 1, scaled(is_gpu ? 300 : 3000, 20));
  Handle base = ramp(device, 200000, 0);
  Handle even = view(base, 0, 1, DIMS(100000), DIMS(2));
  Handle odd = view(base, 1, 1, DIMS(100000), DIMS(2));
  CHECK_OK(TenonStreamCopy(stream, even, odd));
  CHECK_FAILS(TenonStreamCopy(stream, even, even), "ValueError", "overlap");
  RELEASE(base, even, odd);
}

static void a_large_transpose_is_right(void) {
  enum { ROWS = 70, COLUMNS = 101 };
  Handle source = ramp(device, ROWS * COLUMNS, 0), target = empty(device, ROWS * COLUMNS);
  Handle from = view(source, 0, 2, DIMS(COLUMNS, ROWS), DIMS(1, COLUMNS));
  Handle to = view(target, 0, 2, DIMS(COLUMNS, ROWS), NULL);
  CHECK_OK(TenonStreamCopy(stream, from, to));
  Handle found = copy_to(HOST, target);
  for (int i = 0; i < ROWS * COLUMNS; ++i) CHECK(floats(found)[i] == i % ROWS * COLUMNS + i / ROWS);
  RELEASE(source, target, from, to, found);
}

/* Elements of any dtype over `base`, from its byte `first`. */
static Handle typed(Handle base, DLDataType dtype, int first, int ndim, int64_t *shape,
                    int64_t *strides) {
  DLTensor prototype = TenonDLTensor(describe(base)->data, dtype, ndim, shape);
  prototype.device = describe(base)->device;
  prototype.strides = strides, prototype.byte_offset = first;
  Handle tensor;
  CHECK_OK(TVMFFITensorCreateUnsafeView(base, &prototype, &tensor));
  return tensor;
}

static void bad_copies_write_nothing(void) {
  Handle x = ramp(device, 6, 0), y = ramp(device, 6, 10), shorter = empty(device, 5);
  Handle ints = typed(x, TenonDataType(kDLInt, 32), 0, 1, DIMS(6), NULL);
  Handle matrix = view(x, 0, 2, DIMS(2, 3), NULL), wild = view(x, 0, 1, DIMS(6), DIMS(1LL << 61));
  Handle fixed = alias(y, DLPACK_FLAG_BITMASK_READ_ONLY, NULL), nothing = empty(device, 0), foreign;
  DLTensor opaque = vector((DLDevice){kDLOpenCL, 0}, &foreign, DIMS(6));
  CHECK_OK(TenonTensorWrap(&opaque, 0, NULL, NULL, &foreign));
  CHECK_FAILS(TenonStreamCopy(stream, shorter, y), "ValueError", "float32[5] to float32[6]");
  CHECK_FAILS(TenonStreamCopy(stream, ints, y), "ValueError", "int32[6] to float32[6]");
  CHECK_FAILS(TenonStreamCopy(stream, matrix, y), "ValueError", "mismatch");
  CHECK_FAILS(TenonStreamCopy(stream, x, fixed), "ValueError", "read-only");
  CHECK_FAILS(TenonStreamCopy(stream, wild, y), "ValueError", "address space");
  CHECK_FAILS(TenonStreamCopy(stream, foreign, y), "ValueError", "no back end");
  CHECK_FAILS(TenonStreamCopy(stream, stream, y), "TypeError", "ffi.Tensor");
  CHECK_FAILS(TenonStreamFill(stream, fixed, &(float){1}, 4), "ValueError", "read-only");
  CHECK_FAILS(TenonStreamFill(stream, y, &(double){1}, 8), "ValueError", "8 bytes");
  CHECK_FAILS(TenonStreamFill(stream, y, NULL, 4), "ValueError", "NULL");
  CHECK_OK(TenonStreamCopy(stream, nothing, nothing));
  CHECK_OK(TenonStreamFill(stream, nothing, &(float){1}, 4));
  CHECK(holds(fixed, 10, 1));
  RELEASE(x, y, shorter, ints, matrix, wild, fixed, nothing, foreign);
}

static void packed_elements_move_as_bytes(void) {
  Handle x = ramp(device, 4, 1), y = ramp(device, 4, 9);
  DLDataType int4 = TenonDataType(kDLInt, 4);
  Handle from = typed(x, int4, 0, 1, DIMS(32), NULL), to = typed(y, int4, 0, 1, DIMS(32), NULL);
  Handle spread = typed(y, int4, 0, 1, DIMS(16), DIMS(2));
  CHECK_OK(TenonStreamCopy(stream, from, to));
  CHECK(holds(y, 1, 1));
  CHECK_FAILS(TenonStreamCopy(stream, spread, spread), "ValueError", "contiguous");
  RELEASE(x, y, from, to, spread);
}

static void fill_one_way(DLDevice on, int size, int first, int64_t *strides, const char *value) {
  enum { BYTES = 4000, ROWS = 5, COLUMNS = 7 };
  Handle base = ramp(on, BYTES / 4, 0), expected = ramp(HOST, BYTES / 4, 0);
  first += strides[0] < 0 ? (ROWS - 1) * -strides[0] * size : 0;
  DLDataType dtype = {kDLUInt, 8, size};
  Handle target = typed(base, dtype, first, 2, DIMS(ROWS, COLUMNS), strides);
  for (int i = 0; i < ROWS * COLUMNS; ++i) {
    int64_t at = first + (i / COLUMNS * strides[0] + i % COLUMNS * strides[1]) * size;
    memcpy((char *)floats(expected) + at, value, size);
  }
  CHECK_OK(TenonStreamFill(stream, target, value, size));
  Handle found = copy_to(HOST, base);
  CHECK(!memcmp(floats(found), floats(expected), BYTES));
  RELEASE(base, expected, target, found);
}

static void a_fill_takes_any_element_and_strides(void) {
  int64_t strides[][2] = {{7, 1}, {-17, 2}, {9, 1}, {1, 5}};
  int sizes[] = {1, 2, 3, 4, 8, 16};
  for (int way = 0; way < scaled(COUNT(strides), 2); ++way) {
    for (int i = 0; i < COUNT(sizes); ++i) {
      fill_one_way(device, sizes[i], 0, strides[way], "0123456789abcdef");
      fill_one_way(device, sizes[i], 1, strides[way], "abababababababab");
      fill_one_way(HOST, sizes[i], 4, strides[way], "zzzzzzzzzzzzzzzz");
    }
  }
}

int main(void) {
  open_device();
  run(any_strides_between_any_places);
  run(only_views_that_share_an_element_overlap);
  run(a_large_transpose_is_right);
  run(bad_copies_write_nothing);
  run(packed_elements_move_as_bytes);
  run(a_fill_takes_any_element_and_strides);
  return close_device();
}

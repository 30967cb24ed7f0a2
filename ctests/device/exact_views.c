/* A copy writes only its target's elements, and refuses only a true overlap. A call's tensors have
 * strides. */
#include "device.h"

static Handle typed(Handle base, DLDataType dtype, int64_t offset, int ndim, int64_t *shape,
                    int64_t *strides) {
  DLTensor prototype = *describe(base);
  prototype.dtype = dtype, prototype.byte_offset = offset;
  prototype.ndim = ndim, prototype.shape = shape, prototype.strides = strides;
  Handle tensor;
  CHECK_OK(TVMFFITensorCreateUnsafeView(base, &prototype, &tensor));
  return tensor;
}

static Handle word(DLDevice on, uint32_t bits) {
  Handle tensor = empty(on, 1);
  CHECK_OK(TenonStreamFill(stream, tensor, &bits, sizeof bits));
  return tensor;
}

static uint32_t read_word(Handle tensor) {
  Handle host = copy_to(HOST, tensor);
  uint32_t bits;
  memcpy(&bits, floats(host), sizeof bits);
  RELEASE(host);
  return bits;
}

static void narrow_elements_leave_the_rest_of_their_last_byte(void) {
  struct {
    int bits, count;
    uint32_t expected;
  } cases[] = {{4, 3, 0xFFFFF000}, {4, 1, 0xFFFFFFF0}, {2, 7, 0xFFFFC000}, {6, 3, 0xFFFC0000}};
  for (int i = 0; i < 4 * COUNT(cases); ++i) {
    Handle source = word(i & 1 ? HOST : device, 0), target = word(i & 2 ? HOST : device, ~0u);
    DLDataType dtype = TenonDataType(kDLInt, cases[i / 4].bits);
    Handle from = typed(source, dtype, 0, 1, DIMS(cases[i / 4].count), NULL);
    Handle to = typed(target, dtype, 0, 1, DIMS(cases[i / 4].count), NULL);
    CHECK_OK(TenonStreamCopy(stream, from, to));
    CHECK(read_word(target) == cases[i / 4].expected);
    RELEASE(source, target, from, to);
  }
}

PACKED(clear_two_bytes) {
  Handle bytes = typed(args[0].v_obj, TenonDataType(kDLUInt, 8), 0, 1, DIMS(2), NULL);
  int status = TenonStreamFill(stream, bytes, "", 1);
  RELEASE(bytes);
  return status;
}

static void so_does_a_staged_call(void) {
  Handle host = word(HOST, ~0u);
  Handle narrow = typed(host, TenonDataType(kDLInt, 4), 0, 1, DIMS(3), NULL);
  Handle function = make_function(clear_two_bytes, NULL, NULL);
  TVMFFIAny argument = OBJECT(narrow), result = TenonAnyNone();
  CHECK_OK(TenonStreamCallStaged(stream, function, &argument, NULL, 1, &result));
  CHECK(read_word(host) == 0xFFFFF000);
  RELEASE(host, narrow, function);
}

/* x[:n, :2] goes to x[::2, 2:] in a byte matrix of 2n rows and 4 columns. */
static void interleaved_views_of_many_rows_do_not_overlap(void) {
  int64_t rows = is_gpu ? 1000 : scaled(3000000, 1000);
  DLDataType byte = TenonDataType(kDLUInt, 8);
  Handle matrix = empty(device, 2 * rows);
  Handle from = typed(matrix, byte, 0, 2, DIMS(rows, 2), DIMS(4, 1));
  Handle to = typed(matrix, byte, 2, 2, DIMS(rows, 2), DIMS(8, 1));
  Handle shifted = typed(matrix, byte, 1, 2, DIMS(rows, 2), DIMS(8, 1));
  CHECK_OK(TenonStreamFill(stream, matrix, "abcd", 4));
  CHECK_FAILS(TenonStreamCopy(stream, from, shifted), "ValueError", "overlap");
  CHECK_OK(TenonStreamCopy(stream, from, to));
  Handle host = copy_to(HOST, matrix);
  CHECK(!memcmp(floats(host) + 2 * rows - 2, "abababcd", 8));
  RELEASE(matrix, from, to, shifted, host);
}

/* Offsets that are sums of 12 unrelated strides: whether two such sets meet is a subset sum. */
static void an_overlap_that_is_hard_to_decide_goes_through_a_temporary(void) {
  enum { AXES = 12, ELEMENTS = 1 << AXES };
  int64_t shape[AXES], read[AXES], written[AXES], span = 4;
  for (int axis = 0; axis < AXES; ++axis) {
    shape[axis] = 2, read[axis] = 4 * (ELEMENTS + 7 * axis);
    written[axis] = 4 * (ELEMENTS + (1 << axis));
    span += read[axis] + written[axis];
  }
  /* One odd stride hides from a divisibility test that the two never meet. */
  read[0] += 1;
  Handle all = ramp(HOST, span, 0), from = view(all, 0, AXES, shape, read);
  Handle to = view(all, 2, AXES, shape, written);
  CHECK_OK(TenonStreamCopy(stream, from, to));
  CHECK_OK(TenonStreamSynchronize(stream));
  for (int index = 0; index < ELEMENTS; ++index) {
    int64_t source = 0, target = 2;
    for (int axis = 0; axis < AXES; ++axis) {
      if (index >> axis & 1) source += read[axis], target += written[axis];
    }
    CHECK(floats(all)[target] == source);
  }
  RELEASE(all, from, to);
}

static void a_copy_between_two_devices_runs_at_each_launch_and_not_before(void) {
  int32_t count;
  CHECK_OK(TenonDeviceCount(device.device_type, &count));
  if (count < 2) return;
  if (is_ascend) CHECK_OK(TenonDeviceEnablePeerAccess(kDLAscend, 0, 1, &(int32_t){0}));
  Handle from = ramp(device, 8, 2), to = ramp(numbered(!device.device_id), 8, 1), graph;
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonStreamCopy(stream, from, to));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK(holds(to, 1, 1));
  fill_with(stream, from, 7);
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(to, 7, 0));
  RELEASE(from, to, graph);
}

PACKED(expect_strides) {
  for (int i = 0; i < num_args; ++i) {
    DLTensor *tensor = TenonAnyGetTensor(&args[i]);
    CHECK(args[i].type_index == kTVMFFIDLTensorPtr && tensor->strides);
    CHECK(tensor->strides[0] == 12 && tensor->strides[1] == 4 && tensor->strides[2] == 1);
  }
  return 0;
}

static void a_call_supplies_missing_strides(void) {
  Handle function = make_function(expect_strides, NULL, NULL);
  DLTensor bare = TenonDLTensor(&function, F32, 3, DIMS(2, 3, 4));
  TVMFFIAny args[40], result = TenonAnyNone();
  for (int i = 0; i < COUNT(args); ++i) args[i] = TenonAnyDLTensor(&bare);
  CHECK_OK(TenonStreamCall(stream, function, args, 1, &result));
  CHECK_OK(TenonStreamCall(stream, function, args, COUNT(args), &result));
  uint8_t as_is = kTenonAccessAsIs;
  CHECK_OK(TenonStreamCallStaged(stream, function, args, &as_is, 1, &result));
  CHECK(!bare.strides);
  RELEASE(function);
}

int main(void) {
  open_device();
  run(narrow_elements_leave_the_rest_of_their_last_byte);
  run(so_does_a_staged_call);
  run(interleaved_views_of_many_rows_do_not_overlap);
  run(an_overlap_that_is_hard_to_decide_goes_through_a_temporary);
  run(a_copy_between_two_devices_runs_at_each_launch_and_not_before);
  run(a_call_supplies_missing_strides);
  return close_device();
}

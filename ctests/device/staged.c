/* Calls on host data. */
#include "device.h"

static int staged(Handle function, const char *access, const TVMFFIAny *args, int32_t count) {
  TVMFFIAny result = TenonAnyNone();
  int status = TenonStreamCallStaged(stream, function, args, (void *)access, count, &result);
  TenonAnyRelease(&result);
  return status;
}

/* Returns its arguments as an Array. */
PACKED(collect) {
  Handle array;
  if (TenonArrayCreate(args, num_args, &array)) return -1;
  *result = OBJECT(array);
  return 0;
}

static Handle arrivals(const char *access, const TVMFFIAny *args, int32_t count) {
  Handle function = make_function(collect, NULL, NULL);
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TenonStreamCallStaged(stream, function, args, (void *)access, count, &result));
  RELEASE(function);
  return result.v_obj;
}

/* Borrowed from the array. */
static Handle item(Handle array, int64_t index) {
  TVMFFIAny value;
  CHECK_OK(TenonArrayGet(array, index, &value));
  RELEASE(value.v_obj);
  return value.v_obj;
}

static void strided_host_tensors_go_and_come_back(void) {
  Handle x = ramp(HOST, 6, 0), y = ramp(HOST, 12, 100);
  Handle reversed = view(x, 5, 2, DIMS(2, 3), DIMS(-3, -1));
  Handle columns = view(y, 0, 2, DIMS(2, 3), DIMS(1, 4));
  CHECK_OK(staged(axpy, NULL,
                  ARGS(OBJECT(reversed), TenonAnyDLTensor(describe(columns)), TenonAnyFloat(10))));
  float expected[] = {150, 121, 102, 103, 144, 115, 106, 107, 138, 109, 110, 111};
  CHECK(!memcmp(floats(y), expected, sizeof expected) && holds(x, 0, 1));
  RELEASE(x, y, reversed, columns);
}

static void each_kind_of_argument_arrives_as_it_should(void) {
  float four[] = {7, 8, 9, 10};
  TVMFFIByteArray bytes = {(char *)four, sizeof four};
  Handle host = ramp(HOST, 4, 0), same = alias(host, 0, NULL), nothing = empty(HOST, 0), array;
  Handle half = view(host, 0, 1, DIMS(2), NULL), there = ramp(device, 4, 0), fixed = pinned(4);
  TVMFFIAny text = make_string("a string that is an object");
  CHECK_OK(TenonArrayCreate(&text, 1, &array));
  Handle got = arrivals(NULL, ARGS(OBJECT(host), OBJECT(same), OBJECT(half), TenonAnyBytes(&bytes),
                                   OBJECT(nothing), OBJECT(there), OBJECT(fixed), OBJECT(array)));
  CHECK(item(got, 0) == item(got, 1) && floats(item(got, 0)) != floats(item(got, 2)));
  CHECK(floats(item(got, 0)) != floats(host) && holds(item(got, 0), 0, 1));
  DLTensor *as_bytes = describe(item(got, 3));
  CHECK(as_bytes->device.device_type == device.device_type && as_bytes->shape[0] == 16);
  CHECK(as_bytes->dtype.code == kDLUInt && as_bytes->dtype.bits == 8 && as_bytes->ndim == 1);
  DLTensor as_floats = vector(device, as_bytes->data, DIMS(4));
  Handle reread;
  CHECK_OK(TenonTensorWrap(&as_floats, 0, NULL, NULL, &reread));
  CHECK(holds(reread, 7, 1) && !floats(item(got, 4)) && item(got, 7) == array);
  CHECK((item(got, 5) == there) == is_gpu && (item(got, 6) == fixed) == (is_gpu && !is_ascend));
  Handle as_is = arrivals("\0", ARGS(OBJECT(host)));
  CHECK(item(as_is, 0) == host);
  RELEASE(host, same, nothing, half, there, fixed, array, text.v_obj, got, reread, as_is);
}

PACKED(overwrite) { return TenonStreamFill(stream, args[0].v_obj, &(float){3}, sizeof(float)); }

static void access_says_which_way_data_goes(void) {
  Handle x = ramp(HOST, 5, 1), y = ramp(HOST, 5, 0), fill = make_function(overwrite, NULL, NULL);
  Handle fixed = alias(y, DLPACK_FLAG_BITMASK_READ_ONLY, NULL);
  CHECK_OK(staged(axpy, "\1\1\0", ARGS(OBJECT(x), OBJECT(y), TenonAnyFloat(1))));
  CHECK_OK(staged(axpy, NULL, ARGS(OBJECT(x), OBJECT(fixed), TenonAnyFloat(1))));
  CHECK(holds(y, 0, 1));
  CHECK_OK(staged(axpy, "\1\2\3", ARGS(OBJECT(y), OBJECT(y), TenonAnyFloat(1))));
  CHECK(holds(y, 0, 2));
  CHECK_OK(staged(fill, "\2", ARGS(OBJECT(y))));
  CHECK(holds(y, 3, 0));
  RELEASE(x, y, fill, fixed);
}

PACKED(write_then_fail) {
  CHECK_OK(run_axpy(NULL, args, num_args, result));
  return TenonErrorRaise("OverflowError", "too late");
}

static void a_failure_copies_nothing_back(void) {
  Handle x = ramp(HOST, 5, 1), y = ramp(HOST, 5, 0), fails = make_function(write_then_fail, 0, 0);
  CHECK_FAILS(staged(fails, NULL, ARGS(OBJECT(x), OBJECT(y), TenonAnyFloat(1))), "OverflowError",
              "too late");
  CHECK(holds(y, 0, 1) && strong_count(y) == 1);
  RELEASE(x, y, fails);
}

PACKED(do_nothing) { return 0; }

static void views_that_overlap_give_the_direct_call_s_result_or_are_refused(void) {
  Handle x = ramp(HOST, 9, 0), ignore = make_function(do_nothing, NULL, NULL), declared;
  Handle front = view(x, 0, 1, DIMS(8), NULL), back = view(x, 1, 1, DIMS(8), NULL);
  TVMFFIAny shifted[] = {OBJECT(front), OBJECT(back), TenonAnyFloat(1)};
  CHECK_FAILS(staged(axpy, NULL, shifted, 3), "ValueError", "#1: it was written, and it overlaps");
  CHECK_FAILS(staged(axpy, "\3\3\0", shifted, 3), "ValueError", "overlaps argument #0");
  CHECK_OK(staged(ignore, NULL, shifted, 3));
  CHECK(holds(x, 0, 1));

  /* Views that interleave share no element. */
  Handle even = view(x, 0, 1, DIMS(3), DIMS(4)), odd = view(x, 1, 1, DIMS(3), DIMS(2));
  CHECK_OK(staged(axpy, NULL, ARGS(OBJECT(even), OBJECT(odd), TenonAnyFloat(1))));
  CHECK(floats(x)[1] == 1 && floats(x)[3] == 7 && floats(x)[5] == 13 && floats(x)[4] == 4);
  for (int i = 0; i < 9; ++i) floats(x)[i] = i;

  /* A declared input is read as it was before the call. */
  CHECK_OK(TenonFunctionDeclare(axpy, "x: float32[n], inout y: float32[n], a: float", &declared));
  CHECK_OK(staged(declared, NULL, shifted, 3));
  CHECK(holds(back, 1, 2) && floats(x)[0] == 0);
  RELEASE(x, ignore, declared, front, back, even, odd);
}

static void a_signature_says_what_is_copied(void) {
  Handle x = ramp(HOST, 4, 0), fill = make_function(overwrite, NULL, NULL);
  const char *signatures[] = {"x: float32[n]", "scratch x: float32[n]", "out x: float32[n]"};
  int64_t copies[] = {1, 0, 1};
  for (int i = 0; i < COUNT(signatures); ++i) {
    Handle declared;
    CHECK_OK(TenonFunctionDeclare(fill, signatures[i], &declared));
    int64_t before = sim ? sim->counters().copies : 0;
    CHECK_OK(staged(declared, NULL, ARGS(OBJECT(x))));
    CHECK(!sim || sim->counters().copies - before == copies[i]);
    CHECK(floats(x)[1] == (i == 2 ? 3 : 1));
    RELEASE(declared);
  }
  RELEASE(x, fill);
}

static void what_cannot_be_staged_is_refused_by_position(void) {
  Handle x = ramp(HOST, 4, 0), fixed = alias(x, DLPACK_FLAG_BITMASK_READ_ONLY, NULL), inner, outer;
  Handle broadcast = view(x, 0, 1, DIMS(4), DIMS(0)), function = make_function(collect, 0, 0);
  TVMFFIAny one = TenonAnyInt(1), tensor = OBJECT(x);
  DLTensor opaque = vector((DLDevice){kDLOpenCL, 0}, &one, DIMS(1));
  DLTensor no_data = vector(HOST, NULL, DIMS(1));
  CHECK_OK(TenonArrayCreate(&tensor, 1, &inner));
  CHECK_OK(TenonMapCreate(&one, ARGS(OBJECT(inner)), &outer));
#define REFUSED(access, value, phrase) \
  CHECK_FAILS(staged(function, access, ARGS(one, value)), "ValueError", "argument #1 " phrase)
  REFUSED("\0\2", TenonAnyBytes(BYTES("abc")), "(TVMFFIByteArray*): bytes cannot be written");
  REFUSED("\0\3", OBJECT(fixed), "(ffi.Tensor): it is read-only");
  REFUSED(NULL, OBJECT(broadcast), "(ffi.Tensor): its elements overlap");
  REFUSED(NULL, OBJECT(outer), "(ffi.Map): it is a container that holds a tensor on cpu:0");
  REFUSED(NULL, TenonAnyDLTensor(&opaque), "(DLTensor*): it is on device 0 of type 4");
  REFUSED(NULL, TenonAnyDLTensor(&no_data), "(DLTensor*): invalid tensor");
  REFUSED("\0\4", tensor, "(ffi.Tensor): 4 is no access mode");
  CHECK_OK(staged(function, "\1\0", ARGS(OBJECT(broadcast), OBJECT(outer))));
  CHECK_OK(TenonGraphBegin(stream));
  REFUSED(NULL, tensor, "(ffi.Tensor): the stream is in a capture");
  CHECK_OK(TenonGraphEnd(stream, NULL));
  RELEASE(x, fixed, inner, outer, broadcast, function);
}

static void staging_comes_after_earlier_work_on_the_stream(void) {
  Handle source = ramp(device, 8, 10), memory = pinned(8), x, y = ramp(HOST, 4, 0);
  DLTensor as_frameworks_say = vector(HOST, floats(memory), DIMS(8));
  CHECK_OK(TenonTensorWrap(&as_frameworks_say, 0, NULL, NULL, &x));
  Handle even = view(x, 0, 1, DIMS(4), DIMS(2));
  memset(floats(x), 0, 8 * sizeof(float));
  CHECK_OK(TenonStreamCopy(stream, source, x));
  CHECK_OK(staged(axpy, NULL, ARGS(OBJECT(even), OBJECT(y), TenonAnyFloat(1))));
  CHECK(holds(y, 10, 3) && holds(x, 10, 1));
  RELEASE(source, memory, x, y, even);
}

int main(void) {
  open_device();
  run(strided_host_tensors_go_and_come_back);
  run(each_kind_of_argument_arrives_as_it_should);
  run(access_says_which_way_data_goes);
  run(a_failure_copies_nothing_back);
  run(views_that_overlap_give_the_direct_call_s_result_or_are_refused);
  run(a_signature_says_what_is_copied);
  run(what_cannot_be_staged_is_refused_by_position);
  run(staging_comes_after_earlier_work_on_the_stream);
  return close_device();
}

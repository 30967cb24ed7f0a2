/* The check `bounds`, on the host. */
#include "observe.h"

#define TENSOR TenonAnyDLTensor
#define STORE(tensor, at) RUN("store", TENSOR(tensor), TenonAnyInt(at))

static TVMFFIAny wrap(DLTensor view, uint64_t flags) {
  TVMFFIObjectHandle tensor;
  CHECK_OK(TenonTensorWrap(&view, flags, NULL, NULL, &tensor));
  return TenonAnyObject(tensor);
}

static TVMFFIAny result_of(const char *name, TVMFFIAny *args, int32_t count) {
  TVMFFIObjectHandle function = suspect(name);
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(function, args, count, &result));
  TVMFFIObjectDecRef(function);
  return result;
}

static void a_stray_write_is_measured_and_harms_nothing(void) {
  float data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  DLTensor x = TenonDLTensor(&data[2], F32, 1, (int64_t[]){4});
  CHECK_OK(STORE(&x, 3));
  CHECK_FAILS(STORE(&x, 4), "RuntimeError",
              "`store` wrote outside argument #0, up to 4 bytes (1 element) past its end");
  CHECK_FAILS(STORE(&x, 1003), "RuntimeError", "up to 4000 bytes (1000 elements) past its end");
  CHECK_FAILS(STORE(&x, -2), "RuntimeError", "up to 8 bytes (2 elements) before its start");
  CHECK(!memcmp(data, (float[]){1, 2, 3, 4, 5, 0, 7, 8}, sizeof data));
}

static void a_write_between_rows_is_found_even_if_it_changes_nothing(void) {
  float data[8] = {0};
  DLTensor rows = TenonDLTensor(data, F32, 2, (int64_t[]){2, 3});
  rows.strides = (int64_t[]){4, 1};
  CHECK_OK(STORE(&rows, 4));
  CHECK_FAILS(STORE(&rows, 3), "RuntimeError", "a gap between its elements, 12 bytes from");
}

static void one_guard_copied_to_another_is_found(void) {
  float from[4] = {1, 2, 3, 4}, to[4] = {0};
  int64_t count = 4;
  DLTensor x = TenonDLTensor(from, F32, 1, &count), y = TenonDLTensor(to, F32, 1, &count);
  CHECK_FAILS(RUN_DECLARED("copy_too_many", "x: float32[n], out y: float32[n]", TENSOR(&x),
                           TENSOR(&y)),
              "RuntimeError", "wrote outside argument #1 `y`, up to 4 bytes");
  CHECK(!memcmp(from, to, sizeof to));
}

static void a_write_to_an_input_is_found_and_is_not_made(void) {
  float data[2] = {1, 2};
  DLTensor x = TenonDLTensor(data, F32, 1, (int64_t[]){2});
  CHECK_FAILS(RUN_DECLARED("store", "x: float32[n], i: int", TENSOR(&x), TenonAnyInt(1)),
              "RuntimeError", "`x`, which is declared as an input, first at index [1]");
  TVMFFIAny frozen = wrap(x, DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK_FAILS(RUN("store", frozen, TenonAnyInt(0)), "RuntimeError", "which is read-only");
  CHECK(data[0] == 1 && data[1] == 2);
  TenonAnyRelease(&frozen);
}

/* Each write is the next read, so the result is right only if the two still overlap. */
static void aliasing_survives(void) {
  float data[4] = {1, 0, 0, 0};
  int64_t count = 3;
  DLTensor x = TenonDLTensor(data, F32, 1, &count), y = x;
  y.byte_offset = sizeof(float);
  CHECK_OK(RUN_DECLARED("scale", "x: float32[n], out y: float32[n], a: float", TENSOR(&x),
                        TENSOR(&y), TenonAnyFloat(3)));
  CHECK(!memcmp(data, (float[]){1, 3, 9, 27}, sizeof data));
}

static void a_kernel_can_tell_nothing_but_the_address(void) {
  float data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  DLTensor bare = TenonDLTensor(data, F32, 1, (int64_t[]){2}), view = bare;
  view.strides = (int64_t[]){-3}, view.byte_offset = 5 * sizeof(float);
  TVMFFIAny tensor = wrap(view, DLPACK_FLAG_BITMASK_READ_ONLY), list, map;
  CHECK_OK(CALL(&list, "ffi.List", tensor, TenonAnyInt(1), tensor));
  CHECK_OK(CALL(&map, "ffi.Map", TenonAnyString("k"), list));
  TVMFFIAny args[] = {TENSOR(&view), map, tensor, TENSOR(&bare), TenonAnyString("text")};
  const char *names[] = {"fingerprint", "misalignment"};
  for (int i = 0; i < COUNT(names); ++i) {
    int64_t guarded = result_of(names[i], args, COUNT(args)).v_int64;
    TVMFFIObjectHandle off = BEGIN("check=");
    CHECK(guarded == result_of(names[i], args, COUNT(args)).v_int64);
    end_region(off);
  }
  TVMFFIAny returned = result_of("last", LIST(TVMFFIAny, map));
  CHECK(returned.v_obj == map.v_obj);
  TenonAnyRelease(&returned), TenonAnyRelease(&map);
  TenonAnyRelease(&list), TenonAnyRelease(&tensor);
}

/* Clears the second element of a list's tensor, and appends a view of that element. */
PACKED(append_view) {
  TVMFFIAny item, none;
  CHECK_OK(TenonArrayGet(args[0].v_obj, 0, &item));
  DLTensor second = TenonDLTensor((float *)TenonAnyGetTensor(&item)->data + 1, F32, 0, NULL);
  *(float *)second.data = 0;
  *result = wrap(second, 0);
  TenonAnyRelease(&item);
  return CALL(&none, "ffi.ListAppend", args[0], *result);
}

static void what_a_call_hands_back_points_at_the_originals(void) {
  float data[2] = {1, 2};
  TVMFFIAny tensor = wrap(TenonDLTensor(data, F32, 1, (int64_t[]){2}), 0), list, items[2];
  TVMFFIAny callback = TenonAnyObject(make_function(append_view, NULL, NULL));
  CHECK_OK(CALL(&list, "ffi.List", tensor));
  TVMFFIAny view = result_of("apply", LIST(TVMFFIAny, callback, list));
  CHECK(TenonDLTensorData(TenonAnyGetTensor(&view)) == &data[1] && data[1] == 0);
  for (int i = 0; i < 2; ++i) CHECK_OK(TenonArrayGet(list.v_obj, i, &items[i]));
  CHECK(items[0].v_obj == tensor.v_obj && items[1].v_obj == view.v_obj);
  TVMFFIAny *owned[] = {&items[0], &items[1], &view, &list, &callback, &tensor};
  for (int i = 0; i < COUNT(owned); ++i) TenonAnyRelease(owned[i]);
}

static TVMFFIAny kept;

PACKED(keep) { return TVMFFIAnyViewToOwnedAny(&args[0], &kept); }

static void keeping_a_copy_is_reported(void) {
  float data[1] = {7};
  TVMFFIAny tensor = wrap(TenonDLTensor(data, F32, 0, NULL), 0);
  TVMFFIAny callback = TenonAnyObject(make_function(keep, NULL, NULL));
  capture_notices();
  CHECK_OK(RUN("last", tensor));
  CHECK(count_in("stderr", "tenon: ") == 0);
  CHECK_OK(RUN("apply", callback, tensor));
  CHECK(count_in("stderr", "`apply` keeps a tensor") == 1);
  CHECK(*(float *)TenonDLTensorData(TenonAnyGetTensor(&kept)) == 7);
  TenonAnyRelease(&kept), TenonAnyRelease(&callback), TenonAnyRelease(&tensor);
}

static float shared[1];

PACKED(write_the_original) {
  shared[0] = 2;
  return 0;
}

static void so_is_a_write_that_bypasses_the_copy(void) {
  TVMFFIAny tensor = wrap(TenonDLTensor(shared, F32, 0, NULL), 0);
  TVMFFIAny callback = TenonAnyObject(make_function(write_the_original, NULL, NULL));
  CHECK(count_in("stderr", "through another reference") == 0);
  CHECK_OK(RUN("apply", callback, tensor));
  CHECK(count_in("stderr", "`apply` was written through another reference") == 1 && shared[0] == 2);
  TenonAnyRelease(&callback), TenonAnyRelease(&tensor);
}

static void what_cannot_be_copied_is_passed_as_it_is(void) {
  DLTensor no_data = TenonDLTensor(NULL, F32, 1, (int64_t[]){2}), no_shape = no_data;
  DLTensor unmapped = TenonDLTensor((void *)4096, F32, 0, NULL);
  no_shape.shape = NULL;
  CHECK_OK(RUN("last", TENSOR(&unmapped), TENSOR(&no_data), TENSOR(&no_shape), TENSOR(NULL),
               TenonAnyInt(1)));
  CHECK(count_in("stderr", "of `last` is not checked") == 1);
}

int main(void) {
  enter_scratch_folder();
  TVMFFIObjectHandle region = BEGIN("check=bounds");
  a_stray_write_is_measured_and_harms_nothing();
  a_write_between_rows_is_found_even_if_it_changes_nothing();
  one_guard_copied_to_another_is_found();
  a_write_to_an_input_is_found_and_is_not_made();
  aliasing_survives();
  a_kernel_can_tell_nothing_but_the_address();
  what_a_call_hands_back_points_at_the_originals();
  keeping_a_copy_is_reported();
  so_is_a_write_that_bypasses_the_copy();
  what_cannot_be_copied_is_passed_as_it_is();
  end_region(region);
  return leave_scratch_folder();
}

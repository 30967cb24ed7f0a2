/* Strong and weak counts, on objects that a caller made and on Tenon's own. */
#include "fixtures.h"

#define ONE_WEAK (UINT64_C(1) << 32)
#define NEW_COUNT (ONE_WEAK + 1)

static int deleter_flags[4], deleter_calls;

static void record(void *object, int flags) {
  (void)object;
  deleter_flags[deleter_calls++] = flags;
}

static void last_reference_destroys_and_frees_in_one_call(void) {
  TVMFFIObject object = {.combined_ref_count = NEW_COUNT, .type_index = 64, .deleter = record};
  deleter_calls = 0;
  CHECK_OK(TVMFFIObjectIncRef(&object));
  CHECK(object.combined_ref_count == NEW_COUNT + 1);
  CHECK_OK(TVMFFIObjectDecRef(&object));
  CHECK(deleter_calls == 0);
  CHECK_OK(TVMFFIObjectDecRef(&object));
  CHECK(deleter_calls == 1 && deleter_flags[0] == kTVMFFIObjectDeleterFlagBitMaskBoth);
}

static void weak_reference_keeps_a_callers_memory(void) {
  TVMFFIObject object = {
      .combined_ref_count = NEW_COUNT + ONE_WEAK, .type_index = 64, .deleter = record};
  deleter_calls = 0;
  CHECK_OK(TVMFFIObjectDecRef(&object));
  CHECK(deleter_calls == 1 && deleter_flags[0] == kTVMFFIObjectDeleterFlagBitMaskStrong);
  CHECK(object.combined_ref_count == ONE_WEAK);
}

static void weak_reference_keeps_our_header_but_not_the_contents(void) {
  int released = 0;
  TVMFFIAny item = TenonAnyObject(make_witness(&released));
  TVMFFIObjectHandle array;
  CHECK_OK(TenonArrayCreate(&item, 1, &array));
  TenonAnyRelease(&item);
  TVMFFIObject *header = array;
  CHECK(header->combined_ref_count == NEW_COUNT);

  header->combined_ref_count += ONE_WEAK;
  CHECK_OK(TVMFFIObjectDecRef(array));
  CHECK(released == 1);
  CHECK(header->combined_ref_count == ONE_WEAK && header->type_index == kTVMFFIArray);
  header->combined_ref_count = 0;
  header->deleter(array, kTVMFFIObjectDeleterFlagBitMaskWeak);
}

static void null_handle_and_null_deleter_are_legal(void) {
  TVMFFIObject immortal = {.combined_ref_count = NEW_COUNT, .type_index = 64};
  CHECK_OK(TVMFFIObjectDecRef(&immortal));
  CHECK_OK(TVMFFIObjectDecRef(NULL));
}

static void opaque_object_holds_its_handle(void) {
  int released = 0;
  TVMFFIObjectHandle object = make_witness(&released), other = NULL;
  CHECK(TVMFFIObjectGetTypeIndex(object) == kTVMFFIOpaquePyObject);
  CHECK(TVMFFIOpaqueObjectGetCellPtr(object)->handle == &released);
  TVMFFIObjectDecRef(object);
  CHECK(released == 1);

  CHECK_FAILS(TVMFFIObjectCreateOpaque(&released, kTVMFFIStr, count_release, &other), NULL, "");
  CHECK(released == 1 && !other);
  CHECK_OK(TVMFFIObjectCreateOpaque(NULL, kTVMFFIOpaquePyObject, NULL, &other));
  TVMFFIObjectDecRef(other);
}

static TVMFFIObjectHandle shared;

static void *share_and_release(void *unused) {
  for (int64_t i = scaled(200000, 2000); i > 0; --i) {
    TVMFFIObjectIncRef(shared);
    TVMFFIObjectDecRef(shared);
  }
  TVMFFIObjectDecRef(shared);
  return unused;
}

static void threads_release_exactly_once(void) {
  int released = 0;
  shared = make_witness(&released);
  for (int i = 1; i < 4; ++i) TVMFFIObjectIncRef(shared);
  run_threads(4, share_and_release);
  CHECK(released == 1);
}

int main(void) {
  last_reference_destroys_and_frees_in_one_call();
  weak_reference_keeps_a_callers_memory();
  weak_reference_keeps_our_header_but_not_the_contents();
  null_handle_and_null_deleter_are_legal();
  opaque_object_holds_its_handle();
  threads_release_exactly_once();
  return 0;
}

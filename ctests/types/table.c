/* The table of types: indices, keys and ancestry. */
#include "fixtures.h"

static int32_t declare(const char *key, int32_t parent, int32_t slots, int can_overflow) {
  int32_t depth = TVMFFIGetTypeInfo(parent)->type_depth + 1;
  return TVMFFITypeGetOrAllocIndex(BYTES(key), -1, depth, slots, can_overflow, parent);
}

static void every_builtin_index_has_a_record(void) {
  for (int32_t index = 0; index < kTVMFFIStaticObjectEnd; ++index) {
    const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(index);
    CHECK((info != NULL) == (index <= kTVMFFIUnchanged || index >= kTVMFFIStaticObjectBegin));
    if (!info) continue;
    int32_t found = -1;
    CHECK_OK(TVMFFITypeKeyToIndex(&info->type_key, &found));
    CHECK(found == index && info->type_index == index);
    CHECK(info->type_depth == (index > kTVMFFIObject));
    CHECK(!info->type_depth || info->type_ancestors[0]->type_index == kTVMFFIObject);
  }
  CHECK(!strcmp(TVMFFIGetTypeInfo(kTVMFFIArray)->type_key.data, "ffi.Array"));
  CHECK(TVMFFIGetTypeInfo(kTVMFFIArray)->type_key_hash == UINT64_C(9300778484448642049));
}

static void unknown_types_are_reported(void) {
  const int32_t unknown[] = {-1, INT32_MIN, kTVMFFIStaticObjectEnd, 127, 1000000, INT32_MAX};
  for (int i = 0; i < COUNT(unknown); ++i) CHECK(TVMFFIGetTypeInfo(unknown[i]) == NULL);
  int32_t index;
  CHECK(TVMFFITypeGetOrAllocIndex(BYTES("test.Nobody"), -1, 0, 0, 0, -2) == -2);
  CHECK_FAILS(TVMFFITypeKeyToIndex(BYTES("test.Nobody"), &index), "InternalError", "test.Nobody");
  CHECK(TVMFFITypeGetOrAllocIndex(BYTES("ffi.Map"), -1, 0, 0, 0, -2) == kTVMFFIMap);
}

static void children_fill_their_parents_slots_first(void) {
  int32_t base = declare("test.Base", kTVMFFIObject, 3, 1);
  int32_t stranger = declare("test.Stranger", kTVMFFIObject, 0, 1);
  int32_t child = declare("test.Child", base, 1, 1);
  int32_t grandchild = declare("test.Grandchild", child, 0, 1);
  int32_t last = declare("test.Last", base, 0, 1), overflow = declare("test.Overflow", base, 0, 1);
  CHECK(base >= kTVMFFIDynObjectBegin && stranger == base + 4);
  CHECK(child == base + 1 && grandchild == base + 2 && last == base + 3 && overflow > stranger);
  CHECK(declare("test.Child", kTVMFFIObject, 9, 0) == child);

  const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(grandchild);
  CHECK(info->type_depth == 3 && info->type_ancestors[0]->type_index == kTVMFFIObject);
  CHECK(info->type_ancestors[1] == TVMFFIGetTypeInfo(base));
  CHECK(info->type_ancestors[2] == TVMFFIGetTypeInfo(child));
}

static void impossible_declarations_are_refused(void) {
  int32_t sealed = declare("test.Sealed", kTVMFFIObject, 0, 0);
  CHECK_FAILS(declare("test.Refused", sealed, 0, 1), NULL, "test.");
  CHECK_FAILS(declare("test.Refused", kTVMFFIObject, INT32_MAX, 1), NULL, "test.Refused");
  CHECK_FAILS(TVMFFITypeGetOrAllocIndex(BYTES("test.Refused"), -1, 1, 0, 1, 999999), NULL, "");
  CHECK_FAILS(TVMFFITypeGetOrAllocIndex(BYTES("test.Refused"), kTVMFFIStr, 1, 0, 1, 64), NULL, "");
  CHECK_FAILS(TVMFFITypeGetOrAllocIndex(NULL, -1, 1, 0, 1, kTVMFFIObject), NULL, "NULL");
  CHECK(TVMFFITypeGetOrAllocIndex(BYTES("test.Refused"), -1, 0, 0, 0, -2) == -2);
}

enum { MOST = 1000 };
static int32_t own[4][MOST], shared[4][MOST];

static void *declare_many(void *number) {
  intptr_t thread = (intptr_t)number;
  for (int i = 0; i < scaled(MOST, 50); ++i) {
    char key[48];
    snprintf(key, sizeof key, "test.Shared%d", i);
    shared[thread][i] = declare(key, kTVMFFIObject, 0, 1);
    snprintf(key, sizeof key, "test.Own%d.%d", (int)thread, i);
    own[thread][i] = declare(key, shared[thread][i], 0, 1);
    CHECK(bytes_equal(TVMFFIGetTypeInfo(own[thread][i])->type_key, key));
  }
  return NULL;
}

static void four_threads_get_distinct_indices_and_records_never_move(void) {
  const TVMFFITypeInfo *early = TVMFFIGetTypeInfo(declare("test.Early", kTVMFFIObject, 0, 1));
  run_threads(4, declare_many);
  for (int i = 0; i < 4 * scaled(MOST, 50); ++i) {
    char key[48];
    snprintf(key, sizeof key, "test.Own%d.%d", i % 4, i / 4);
    CHECK(bytes_equal(TVMFFIGetTypeInfo(own[i % 4][i / 4])->type_key, key));
    CHECK(shared[i % 4][i / 4] == shared[0][i / 4]);
  }
  CHECK(TVMFFIGetTypeInfo(early->type_index) == early);
}

int main(void) {
  every_builtin_index_has_a_record();
  unknown_types_are_reported();
  children_fill_their_parents_slots_first();
  impossible_declarations_are_refused();
  four_threads_get_distinct_indices_and_records_never_move();
  return 0;
}

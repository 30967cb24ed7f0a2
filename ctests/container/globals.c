/* The containers' global functions, and what their iterators and deleters may do meanwhile. */
#include "fixtures.h"

#define I TenonAnyInt

static TVMFFIAny result;

/* The global's answer, as an integer. */
#define ASK(...) (CHECK_OK(CALL(&result, __VA_ARGS__)), result.v_int64)

/* The list holds exactly these digits. */
static void check_digits(TVMFFIAny list, const char *digits) {
  CHECK(ASK("ffi.ListSize", list) == (int64_t)strlen(digits));
  for (int i = 0; digits[i]; ++i) CHECK(ASK("ffi.ListGetItem", list, I(i)) == digits[i] - '0');
}

static void array_is_read(void) {
  TVMFFIAny array;
  CHECK_OK(CALL(&array, "ffi.Array", I(5), TenonAnyString("a long string")));
  CHECK(ASK("ffi.ArraySize", array) == 2 && ASK("ffi.ArrayGetItem", array, I(0)) == 5);
  CHECK(ASK("ffi.ArrayContains", array, TenonAnyString("a long string")));
  CHECK(!ASK("ffi.ArrayContains", array, I(6)));
  CHECK_FAILS(CALL(&result, "ffi.ArrayGetItem", array, I(2)), "IndexError", "2");
  TenonAnyRelease(&array);
}

static void list_is_edited(void) {
  TVMFFIAny list;
  CHECK_OK(CALL(&list, "ffi.List", I(1), I(2)));
  (void)ASK("ffi.ListAppend", list, I(4));
  (void)ASK("ffi.ListInsert", list, I(2), I(3));
  (void)ASK("ffi.ListSetItem", list, I(0), I(9));
  check_digits(list, "9234");
  (void)ASK("ffi.ListReplaceSlice", list, I(1), I(3), list);
  check_digits(list, "992344");
  CHECK(ASK("ffi.ListPop", list, I(2)) == 2 && !ASK("ffi.ListContains", list, I(2)));
  (void)ASK("ffi.ListErase", list, I(0));
  (void)ASK("ffi.ListReverse", list);
  (void)ASK("ffi.ListReserve", list, I(1000));
  (void)ASK("ffi.ListEraseRange", list, I(0), I(1));
  check_digits(list, "439");

  CHECK_FAILS(CALL(&result, "ffi.ListGetItem", list, I(INT64_MIN)), "IndexError", "");
  CHECK_FAILS(CALL(&result, "ffi.ListSetItem", list, I(3), I(0)), "IndexError", "");
  CHECK_FAILS(CALL(&result, "ffi.ListInsert", list, I(4), I(0)), "IndexError", "");
  CHECK_FAILS(CALL(&result, "ffi.ListPop", list, I(3)), "IndexError", "");
  CHECK_FAILS(CALL(&result, "ffi.ListEraseRange", list, I(2), I(1)), "IndexError", "");
  CHECK_FAILS(CALL(&result, "ffi.ListReplaceSlice", list, I(0), I(4), list), "IndexError", "");
  CHECK_FAILS(CALL(&result, "ffi.ListReserve", list, I(INT64_MAX)), "MemoryError", "");
  check_digits(list, "439");
  (void)ASK("ffi.ListClear", list);
  check_digits(list, "");
  TenonAnyRelease(&list);
}

static void maps_and_dicts_are_read(void) {
  TVMFFIAny map, dict, missing;
  CHECK_OK(CALL(&map, "ffi.Map", I(1), I(10), I(2), I(20)));
  CHECK_OK(CALL(&dict, "ffi.Dict", I(1), I(10), I(2), I(20)));
  CHECK_OK(call_global("ffi.GetInvalidObject", NULL, 0, &missing));
  CHECK(ASK("ffi.MapSize", map) == 2 && ASK("ffi.MapGetItem", map, I(2)) == 20);
  CHECK(ASK("ffi.MapCount", map, I(1)) == 1 && ASK("ffi.MapCount", map, I(3)) == 0);
  CHECK(ASK("ffi.MapGetItemOrMissing", map, I(3)) == missing.v_int64);
  TenonAnyRelease(&result);
  CHECK_FAILS(CALL(&result, "ffi.MapGetItem", map, I(3)), "KeyError", "");
  CHECK_FAILS(CALL(&result, "ffi.Map", I(1)), NULL, "");

  (void)ASK("ffi.DictSetItem", dict, I(3), I(30));
  (void)ASK("ffi.DictErase", dict, I(1));
  CHECK(ASK("ffi.DictSize", dict) == 2 && ASK("ffi.DictGetItem", dict, I(3)) == 30);
  CHECK(ASK("ffi.DictCount", dict, I(1)) == 0 && ASK("ffi.DictGetItemOrMissing", dict, I(2)) == 20);
  (void)ASK("ffi.DictClear", dict);
  CHECK_FAILS(CALL(&result, "ffi.DictGetItem", dict, I(2)), "KeyError", "");
  TenonAnyRelease(&map);
  TenonAnyRelease(&dict);
  TenonAnyRelease(&missing);
}

static void set_named(TVMFFIAny dict, int key) {
  (void)ASK("ffi.DictSetItem", dict, I(key), TenonAnyString("a value on the heap"));
}

/* Reads to the end or to an error, and gives the number of valid items on the way. */
static int drain(TVMFFIAny iterator) {
  TVMFFIAny value = TenonAnyNone(), more = TenonAnyBool(1);
  int count = 0;
  for (; more.v_int64 && !TVMFFIFunctionCall(iterator.v_obj, (TVMFFIAny[]){I(1)}, 1, &value);) {
    CHECK_TEXT(&value, "a value on the heap");
    TenonAnyRelease(&value);
    CHECK(++count < 1000);
    if (TVMFFIFunctionCall(iterator.v_obj, (TVMFFIAny[]){I(2)}, 1, &more)) break;
  }
  TVMFFIObjectDecRef(TenonErrorTake());
  return count;
}

enum Change { RELEASE, GROW, ERASE, CLEAR };

static void iterator_survives(enum Change change, int size) {
  TVMFFIAny dict, iterator;
  CHECK_OK(call_global("ffi.Dict", NULL, 0, &dict));
  for (int key = 0; key < size; ++key) set_named(dict, key);
  CHECK_OK(CALL(&iterator, "ffi.DictForwardIterFunctor", dict));
  for (int key = 0; change == GROW && key < 200; ++key) set_named(dict, key);
  for (int key = 0; change == ERASE && key < size; key += 2) {
    (void)ASK("ffi.DictErase", dict, I(key));
  }
  if (change == CLEAR) (void)ASK("ffi.DictClear", dict);
  TenonAnyRelease(&dict);
  int count = drain(iterator);
  CHECK(change != RELEASE || count == size);
  CHECK(change != CLEAR || count == 0);
  drain(iterator);
  TenonAnyRelease(&iterator);
}

static TVMFFIAny owner;

static void refill_owner(void *calls) {
  int is_list = owner.type_index == kTVMFFIList;
  (void)ASK(is_list ? "ffi.ListClear" : "ffi.DictClear", owner);
  for (int i = 0; i < 40; ++i) {
    if (is_list) (void)ASK("ffi.ListAppend", owner, TenonAnyString("a value on the heap"));
    else set_named(owner, 100 + i);
  }
  count_release(calls);
}

/* `edit` drops an item whose deleter rewrites the container that held it. */
static void deleter_may_change_its_container(const char *kind, const char *edit, int32_t count) {
  int calls = 0;
  int64_t size;
  TVMFFIObjectHandle item;
  CHECK_OK(TVMFFIObjectCreateOpaque(&calls, kTVMFFIOpaquePyObject, refill_owner, &item));
  CHECK_OK(CALL(&owner, kind, I(1), TenonAnyObject(item)));
  TVMFFIObjectDecRef(item);
  CHECK_OK(call_global(edit, (TVMFFIAny[]){owner, I(1), I(2)}, count, &result));
  CHECK(calls == 1 && !TenonContainerSize(owner.v_obj, &size) && size == 40);
  TenonAnyRelease(&owner);
}

int main(void) {
  array_is_read();
  list_is_edited();
  maps_and_dicts_are_read();
  for (enum Change change = RELEASE; change <= CLEAR; ++change) {
    iterator_survives(change, 3);
    iterator_survives(change, 30);
  }
  deleter_may_change_its_container("ffi.List", "ffi.ListClear", 1);
  deleter_may_change_its_container("ffi.List", "ffi.ListErase", 2);
  deleter_may_change_its_container("ffi.List", "ffi.ListSetItem", 3);
  deleter_may_change_its_container("ffi.List", "ffi.ListEraseRange", 3);
  deleter_may_change_its_container("ffi.Dict", "ffi.DictClear", 1);
  deleter_may_change_its_container("ffi.Dict", "ffi.DictErase", 2);
  deleter_may_change_its_container("ffi.Dict", "ffi.DictSetItem", 3);
  return 0;
}

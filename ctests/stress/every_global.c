/* Every global function is called with seeded mixes of awkward values. Each call gives a value or
 * an error that says something, and under valgrind nothing is lost or misread. */
#include "fixtures.h"

enum { MOST_VALUES = 80, MOST_ARGUMENTS = 7 };

static TVMFFIAny pool[MOST_VALUES];
static int pool_size, owned_from;
static unsigned seed = 1;

/* These read an int as an address, or register something for good, so a wild value is the caller's
 * fault. Their own tests cover what they can refuse. */
static const char *const TRUSTING[] = {
    "ffi.MakeFieldSetter", "ffi._PyClassRegisterTypeAttrColumns", "ffi._RegisterFFIInit",
    "ffi.ModuleGlobalsAdd", "tenon.TensorWrap", "tenon.StreamWrap", "tenon.GraphBegin",
};

PACKED(give_last) { return num_args ? TVMFFIAnyViewToOwnedAny(&args[num_args - 1], result) : 0; }

PACKED(refuse) { return TenonErrorRaise("KeyError", "from a callback"); }

PACKED(fail_in_silence) { return -1; }

static TVMFFIAny add(TVMFFIAny value) {
  CHECK(pool_size < MOST_VALUES);
  return pool[pool_size++] = value;
}

#define ADD_RESULT(...) (CHECK_OK(CALL(&made, __VA_ARGS__)), add(made))

static void add_plain_values(void) {
  static const int64_t INTS[] = {0, 1, 2, -1, 64, 71, 100000, INT32_MAX, INT64_MAX, INT64_MIN};
  static const char *const TEXTS[] = {"", "float32", "ffi.reflection.AccessPath", "[1,", "\xff\xfe",
                                      "/no such/library.so"};
  static const DLDevice DEVICES[] = {{kDLCPU, 0}, {kDLCPU, -1}, {kDLVulkan, 0}, {-5, INT32_MAX}};
  static TVMFFIByteArray no_data = {NULL, 5}, some = {"\0\1\2\3", 4};
  for (int i = 0; i < COUNT(INTS); ++i) add(TenonAnyInt(INTS[i]));
  for (int i = 0; i < COUNT(TEXTS); ++i) add(TenonAnyString(TEXTS[i]));
  for (int i = 0; i < COUNT(DEVICES); ++i) add(TenonAnyDevice(DEVICES[i]));
  add(TenonAnyNone()), add(TenonAnyBool(0)), add(TenonAnyBool(1));
  add(TenonAnyFloat(__builtin_nan(""))), add(TenonAnyDataType(F32));
  add(TenonAnyDataType((DLDataType){200, 0, 0}));
  add(TenonAnyBytes(&no_data)), add(TenonAnyBytes(&some));
  /* Each of these has a NULL payload, or is of no type at all. */
  static const int32_t HOLLOW[] = {4, 7, 8, 9, 10, 13, 40, -1, 65, 68, 70, 71, 73, 76, 5000};
  for (int i = 0; i < COUNT(HOLLOW); ++i) add((TVMFFIAny){.type_index = HOLLOW[i]});
  add((TVMFFIAny){.type_index = kTVMFFISmallStr, .small_str_len = 200});
}

static void add_objects(void) {
  TVMFFIAny made, one = TenonAnyInt(1), cpu = TenonAnyDevice((DLDevice){kDLCPU, 0});
  TVMFFIAny echo = add(TenonAnyObject(make_function(give_last, NULL, NULL)));
  add(TenonAnyObject(make_function(refuse, NULL, NULL)));
  add(TenonAnyObject(make_function(fail_in_silence, NULL, NULL)));
  TVMFFIAny text = add(make_string("a string on the heap"));
  TVMFFIAny shape = ADD_RESULT("ffi.Shape", TenonAnyInt(2), TenonAnyInt(3));
  ADD_RESULT("ffi.Shape", TenonAnyInt(-1), TenonAnyInt(INT64_MAX));
  TVMFFIAny pair = ADD_RESULT("ffi.Array", TenonAnyInt(kTVMFFIObject), echo);
  ADD_RESULT("ffi.Array", pair);
  ADD_RESULT("ffi.Map", text, pair, one, shape);
  ADD_RESULT("ffi.StructuralKey", text);
  ADD_RESULT("ffi.VisitInterrupt", one);
  ADD_RESULT("ffi.SystemLib", text);
  ADD_RESULT("tenon.TensorEmpty", shape, TenonAnyDataType(F32), cpu);
  ADD_RESULT("tenon.StreamCreate", cpu);
  ADD_RESULT("tenon.EventCreate", cpu);
  CHECK_OK(TVMFFIBigIntFromByteArray(BYTES("sixteen bytes..."), &made));
  add(made);
  TenonErrorRaise("ValueError", "an error as a value");
  add(TenonAnyObject(TenonErrorTake()));
}

/* Keeps an argument that the function did not refuse by position, so that calls get further in. */
static void sweep(const char *name) {
  TVMFFIAny list, dict, args[MOST_ARGUMENTS], result;
  CHECK_OK(CALL(&list, "ffi.List", pool[0], pool[owned_from]));
  CHECK_OK(CALL(&dict, "ffi.Dict", pool[1], pool[owned_from]));
  add(list), add(dict);
  int count = 0, refused = -1;
  for (int round = 0; round < scaled(4000, 120); ++round) {
    for (int i = 0; i < MOST_ARGUMENTS; ++i) {
      int is_redrawn = round == 0 || (refused < 0 ? rand_r(&seed) % 3 == 0 : i == refused);
      if (is_redrawn) args[i] = pool[rand_r(&seed) % pool_size];
    }
    if (round % 16 == 0) count = rand_r(&seed) % (MOST_ARGUMENTS + 1);
    refused = -1;
    if (call_global(name, args, count, &result) == 0) {
      TenonAnyRelease(&result);
      continue;
    }
    TVMFFIObjectHandle error = TenonErrorTake();
    CHECK(error);
    const TVMFFIErrorCell *cell = TVMFFIErrorGetCellPtr(error);
    if (!cell->message.size || bytes_contain(cell->message, "a bug in Tenon")) {
      TVMFFIErrorSetRaised(error);
      check_failed(__FILE__, round, name);
    }
    const char *expected = strstr(cell->message.data, "`. Expected ");
    if (expected) sscanf(expected, "`. Expected %d", &count);
    sscanf(cell->message.data, "Mismatched type on argument #%d", &refused);
    TVMFFIObjectDecRef(error);
  }
  /* They may have been put inside themselves. */
  CHECK_OK(CALL(&result, "ffi.ListClear", list));
  CHECK_OK(CALL(&result, "ffi.DictClear", dict));
  TenonAnyRelease(&pool[--pool_size]);
  TenonAnyRelease(&pool[--pool_size]);
}

static int is_trusting(const char *name) {
  for (int i = 0; i < COUNT(TRUSTING); ++i) {
    if (strcmp(name, TRUSTING[i]) == 0) return 1;
  }
  return 0;
}

int main(void) {
  add_plain_values();
  owned_from = pool_size;
  add_objects();
  TVMFFIAny lister, count = TenonAnyNone(), index = TenonAnyInt(-1);
  CHECK_OK(call_global("ffi.FunctionListGlobalNamesFunctor", NULL, 0, &lister));
  CHECK_OK(TVMFFIFunctionCall(lister.v_obj, &index, 1, &count));
  CHECK(count.v_int64 > 100);
  for (index.v_int64 = 0; index.v_int64 < count.v_int64; ++index.v_int64) {
    TVMFFIAny name = TenonAnyNone();
    CHECK_OK(TVMFFIFunctionCall(lister.v_obj, &index, 1, &name));
    if (!is_trusting(TenonAnyGetText(&name).data)) sweep(TenonAnyGetText(&name).data);
    TenonAnyRelease(&name);
  }
  TenonAnyRelease(&lister);
  while (pool_size > owned_from) TenonAnyRelease(&pool[--pool_size]);
  return 0;
}

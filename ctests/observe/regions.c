/* Which functions a region sees, and how regions nest. */
#include "observe.h"

PACKED(give_handle) {
  *result = TenonAnyPointer(self);
  return 0;
}

static TVMFFIObjectHandle global(const char *name) {
  TVMFFIObjectHandle function;
  CHECK_OK(TVMFFIFunctionGetGlobal(BYTES(name), &function));
  return function;
}

static void call_and_release(TVMFFIObjectHandle function) {
  CHECK_OK(run_function(function, LIST(TVMFFIAny, TenonAnyString("text"))));
  TVMFFIObjectDecRef(function);
}

static void each_kind_of_function_is_seen_as_documented(void) {
  TVMFFIObjectHandle mine = make_function(give_handle, NULL, NULL), early = suspect("last");
  CHECK_OK(TVMFFIFunctionSetGlobal(BYTES("my.global"), mine, 0));
  TVMFFIObjectHandle region = BEGIN("log=kinds"), late = global("my.global");
  CHECK_OK(run_function(early, LIST(TVMFFIAny, TenonAnyInt(7))));
  CHECK_OK(run_function(late, NULL, 0));
  CHECK_OK(run_function(mine, NULL, 0));
  call_and_release(global("ffi.String"));

  /* A callback is shown only inside a call that is, and still sees its own object. */
  TVMFFIObjectHandle callback = make_function(give_handle, NULL, NULL);
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(callback, NULL, 0, &result));
  CHECK(result.v_ptr == callback);
  CHECK_OK(RUN("apply", TenonAnyObject(callback), TenonAnyBool(1)));

  int32_t type = TVMFFITypeGetOrAllocIndex(BYTES("my.Type"), -1, 1, 0, 1, kTVMFFIObject);
  TVMFFIMethodInfo info = {.name = TenonByteArray("run"), .method = TenonAnyObject(callback)};
  CHECK_OK(TVMFFITypeRegisterMethod(type, &info));
  CHECK_OK(run_function(TVMFFIGetTypeInfo(type)->methods[0].method.v_obj, NULL, 0));
  end_region(region);
  call_and_release(early), call_and_release(late), call_and_release(mine);
  call_and_release(callback);

  CHECK(count_in("kinds", "> last(7)") == 1 && count_in("kinds", "> my.global()") == 1);
  CHECK(count_in("kinds", "   > <callback>(True)") == 1);
  CHECK(count_in("kinds", "> my.Type.run()") == 1);
  CHECK(count_in("kinds", "\n") == 2 * 5);
}

static void a_filter_chooses_by_name(void) {
  TVMFFIObjectHandle region = BEGIN("log=chosen", "filter=ffi.Str*, ?ast,fi*ed,-filled");
  call_and_release(global("ffi.String"));
  CHECK_OK(RUN("last", TenonAnyInt(1)));
  CHECK_OK(RUN("filled", TenonAnyFloat(1)));
  CHECK_OK(RUN("reciprocal", TenonAnyFloat(1)));
  end_region(region);
  CHECK(count_in("chosen", "> ffi.String(\"text\")") == 1 && count_in("chosen", "> last(") == 1);
  CHECK(count_in("chosen", "\n") == 2 * 2);
}

static void regions_nest_and_end_in_any_order(void) {
  TVMFFIObjectHandle outer = BEGIN("log=outer"), checked = BEGIN("check=nan");
  CHECK_FAILS(RUN("reciprocal", TenonAnyFloat(0)), "FloatingPointError", "returned inf");
  TVMFFIObjectHandle silent = BEGIN("log=");
  CHECK_OK(RUN("last", TenonAnyInt(1)));
  TVMFFIObjectDecRef(silent);
  CHECK_OK(RUN("last", TenonAnyInt(2)));
  CHECK_OK(TenonObserveEnd(outer));
  end_region(outer);
  CHECK_FAILS(RUN("reciprocal", TenonAnyFloat(0)), "FloatingPointError", "returned inf");
  end_region(checked);
  CHECK(count_in("outer", "raised FloatingPointError") == 1 && count_in("outer", "> last(2)") == 1);
  CHECK(count_in("outer", "\n") == 2 * 2);
}

static int try_setting(const char *setting) {
  TVMFFIObjectHandle region;
  return TenonObserveBegin((const char *[]){"check=nan", setting}, 2, &region);
}

static void a_bad_setting_turns_nothing_on(void) {
  CHECK_FAILS(try_setting("check=nan,oops"), "ValueError", "`oops` is not one of bounds, ");
  CHECK_FAILS(try_setting("colour=red"), "ValueError", "the settings are log, trace");
  CHECK_FAILS(try_setting("log"), "ValueError", "name=value");
  CHECK_FAILS(try_setting("dump_limit=99999999999T"), "ValueError", "is not a size");
  CHECK_FAILS(try_setting("dump_keep=some"), "ValueError", "is not all or failed");
  CHECK_FAILS(try_setting("trace=t.json.GZ"), "ValueError", "cannot end in .gz");
  CHECK_FAILS(try_setting("trace=stderr"), "ValueError", "it must name a file");
  CHECK_FAILS(try_setting("dump=1"), "ValueError", "it must name a folder");
  CHECK_FAILS(try_setting("dump=~nobody/x"), "ValueError", "only a shell expands");
  CHECK_FAILS(try_setting("log=$HOME/x"), "ValueError", "only a shell expands");
  CHECK_FAILS(try_setting(NULL), "ValueError", "NULL");
  CHECK_FAILS(try_setting("log=no/such"), "RuntimeError", "no/such: No such file");
  CHECK_FAILS(try_setting("trace=."), "RuntimeError", "not a file");
  CHECK_FAILS(try_setting("dump=/tmp"), "RuntimeError", "anyone may write");
  CHECK_OK(RUN("reciprocal", TenonAnyFloat(0)));
}

static void a_region_for_each_step_shares_one_limit(void) {
  for (int step = 0; step < 6; ++step) {
    /* A call with no tensor takes three blocks of 4 KiB. */
    TVMFFIObjectHandle region = BEGIN("dump=steps", "dump_limit=24K");
    CHECK_OK(RUN("last", TenonAnyInt(step)));
    end_region(region);
  }
  CHECK(access("steps/00000004", F_OK) && !access("steps/00000005", F_OK));
  CHECK(count_in("steps/00000006/call.json", "last(5)") == 1);

  CHECK(!rename("steps", "moved"));
  TVMFFIObjectHandle region = BEGIN("dump=steps");
  CHECK_OK(RUN("last", TenonAnyInt(7)));
  end_region(region);
  CHECK(count_in("steps/00000001/call.json", "last(7)") == 1);
}

static void a_check_that_sees_no_call_says_so(void) {
  TVMFFIObjectHandle early = global("my.global");
  capture_notices();
  TVMFFIObjectHandle region = BEGIN("check=nan");
  CHECK_OK(RUN("last", TenonAnyInt(1)));
  end_region(region);
  CHECK(count_in("stderr", "tenon: ") == 0);
  region = BEGIN("check=nan");
  call_and_release(early);
  end_region(region);
  CHECK(count_in("stderr", "no call was checked") == 1);
}

static void *call_while_regions_change(void *number) {
  TVMFFIObjectHandle last = suspect("last");
  for (int i = 0; i < scaled(300, 10); ++i) {
    TVMFFIObjectHandle region = number ? NULL : BEGIN("trace=racing", "log=/dev/null");
    CHECK_OK(run_function(last, LIST(TVMFFIAny, TenonAnyInt(i))));
    TVMFFIObjectDecRef(region);
  }
  TVMFFIObjectDecRef(last);
  return NULL;
}

int main(void) {
  enter_scratch_folder();
  each_kind_of_function_is_seen_as_documented();
  a_filter_chooses_by_name();
  regions_nest_and_end_in_any_order();
  a_bad_setting_turns_nothing_on();
  run_threads(3, call_while_regions_change);
  CHECK(count_in("racing", "\"name\":\"last\"") >= 1);
  a_region_for_each_step_shares_one_limit();
  a_check_that_sees_no_call_says_so();
  return leave_scratch_folder();
}

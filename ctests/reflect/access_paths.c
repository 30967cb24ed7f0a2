/* Access paths: their text and order, long ones, and ones that a setter has broken. */
#include "classes.h"

static int32_t path_type;

static TVMFFIAny root(void) {
  TVMFFIAny path = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(method(path_type, "_root").v_obj, NULL, 0, &path));
  return path;
}

/* Takes over `path`. */
static TVMFFIAny then(TVMFFIAny path, const char *name, TVMFFIAny key) {
  TVMFFIAny longer;
  CHECK_OK(APPLY(&longer, method(path_type, name), path, key));
  RELEASE(path);
  return longer;
}

static int holds(const char *name, TVMFFIAny left, TVMFFIAny right) {
  TVMFFIAny answer;
  CHECK_OK(APPLY(&answer, method(path_type, name), left, right));
  return answer.v_int64 != 0;
}

static void prints_and_compares(void) {
  TVMFFIAny start = then(root(), "_attr", STR("body"));
  TVMFFIAny path = then(then(root(), "_attr", STR("body")), "_array_item", INT(2));
  path = then(then(path, "_map_item", STR("k")), "_attr_missing", STR("x"));
  CHECK_REPR(path, "<root>.body[2][\"k\"][<missing:\"x\">]");
  CHECK(holds("_is_prefix_of", start, path) && !holds("_is_prefix_of", path, start));
  CHECK(holds("_path_equal", path, path) && !holds("_path_equal", start, path));
  RELEASE(start, path);
}

static void *a_long_path_needs_no_stack(void *unused) {
  int64_t length = scaled(200000, 2000);
  TVMFFIAny path = root(), steps;
  for (int64_t i = 0; i < length; ++i) path = then(path, "_array_item", INT(7));
  CHECK_OK(APPLY(&steps, method(path_type, "_to_steps"), path));
  CHECK(MAKE("ffi.ArraySize", steps).v_int64 == length);
  CHECK(holds("_path_equal", path, path));
  TVMFFIAny text = MAKE("ffi.ReprPrint", path);
  CHECK((int64_t)TenonAnyGetText(&text).size == 6 + 3 * length);
  RELEASE(path, steps, text);
  return unused;
}

static void a_broken_path_is_refused(void) {
  TVMFFIAny path = then(root(), "_attr", STR("a")), list = empty_list(), out;
  TVMFFIAny parents[] = {path, list};
  for (int i = 0; i < COUNT(parents); ++i) {
    CHECK_OK(set_field(path, "parent", parents[i]));
    CHECK_FAILS(APPLY(&out, method(path_type, "_to_steps"), path), "ValueError", "malformed");
    CHECK_FAILS(APPLY(&out, method(path_type, "_path_equal"), path, path), "ValueError", "");
    CHECK_FAILS(CALL(&out, "ffi.ReprPrint", path), "ValueError", "malformed");
  }
  TVMFFIAny step = get_field(path, "step");
  CHECK_OK(set_field(step, "key", INT(1)));
  CHECK_FAILS(CALL(&out, "ffi.ReprPrint", step), "TypeError", "`int` to `str`");
  CHECK_OK(set_field(step, "kind", INT(-9)));
  CHECK_FAILS(CALL(&out, "ffi.ReprPrint", step), "ValueError", "-9 is no kind");
  CHECK_FAILS(set_field(step, "kind", INT(1LL << 40)), "ValueError", "32 bits");
  RELEASE(path, list, step);
}

int main(void) {
  path_type = index_of("ffi.reflection.AccessPath");
  prints_and_compares();
  on_small_stack(a_long_path_needs_no_stack);
  a_broken_path_is_refused();
  return 0;
}

/* Nesting up to the documented limit works, and more is refused, on a thread with a small stack. */
#include <pthread.h>

#include "json.h"

enum { LIMIT = 131072 };
#define TOO_DEEP "more than 131072 levels deep"

static char *nested_text(const char *open, const char *middle, const char *close, int64_t depth) {
  char *text = malloc((size_t)depth * (strlen(open) + strlen(close)) + strlen(middle) + 1);
  char *end = text;
  for (int64_t i = 0; i < depth; i++) end = stpcpy(end, open);
  end = stpcpy(end, middle);
  for (int64_t i = 0; i < depth; i++) end = stpcpy(end, close);
  return text;
}

static void text_and_graph_at_the_limit(const char *open, const char *close) {
  char *text = nested_text(open, "1", close, scaled(LIMIT, 3000));
  TVMFFIAny value, graph, loaded, again;
  CHECK_OK(parse(text, &value));
  CHECK_OK(save(value, &graph));
  CHECK_OK(CALL(&loaded, "ffi.FromJSONGraphString", graph));
  CHECK_OK(stringify(loaded, &again));
  CHECK_TEXT(&again, text);
  TVMFFIAny *owned[] = {&value, &graph, &loaded, &again};
  for (int i = 0; i < COUNT(owned); i++) TenonAnyRelease(owned[i]);
  free(text);
}

static void past_the_limit(void) {
  TVMFFIAny value = TenonAnyNone(), result;
  char *text = nested_text("[", "", "", 1000000);
  CHECK_FAILS(parse(text, &result), "ValueError", TOO_DEEP);
  CHECK_FAILS(load(text, &result), "ValueError", TOO_DEEP);
  free(text);

  for (int depth = 0; depth <= LIMIT; depth++) {
    CHECK_OK(CALL(&result, "ffi.Array", value));
    TenonAnyRelease(&value);
    value = result;
  }
  CHECK_FAILS(stringify(value, &result), "ValueError", TOO_DEEP);
  CHECK_FAILS(save(value, &result), "ValueError", TOO_DEEP);
  TenonAnyRelease(&value);

  /* The text of a graph is shallow however long a chain its nodes make. */
  char *end = text = malloc(50 * LIMIT);
  end = stpcpy(end, quoted("{'root_index':0,'nodes':["));
  for (int next = 1; next <= LIMIT + 1; next++) {
    end += sprintf(end, "{\"type\":\"ffi.Array\",\"data\":[%d]},", next);
  }
  strcpy(end, quoted("{'type':'None'}]}"));
  CHECK_FAILS(load(text, &result), "ValueError", TOO_DEEP);
  free(text);
}

static void cycles(void) {
  TVMFFIAny list, array, dict, result;
  CHECK_OK(CALL(&list, "ffi.List", TenonAnyInt(1)));
  CHECK_OK(CALL(&array, "ffi.Array", list, list));
  CHECK_OK(stringify(array, &result));
  CHECK_TEXT(&result, "[[1],[1]]");
  TenonAnyRelease(&result);
  CHECK_OK(CALL(&result, "ffi.json.Stringify", array, TenonAnyInt(1)));
  CHECK_TEXT(&result, "[\n [\n  1\n ],\n [\n  1\n ]\n]");
  TenonAnyRelease(&result);
  CHECK_OK(CALL(&result, "ffi.ListAppend", list, array));
  CHECK_FAILS(stringify(array, &result), "ValueError", "Cycle detected");
  CHECK_FAILS(save(list, &result), "ValueError", "Cycle detected");
  CHECK_OK(CALL(&result, "ffi.ListClear", list));

  CHECK_OK(call_global("ffi.Dict", NULL, 0, &dict));
  CHECK_OK(CALL(&result, "ffi.DictSetItem", dict, TenonAnyInt(1), dict));
  CHECK_FAILS(save(dict, &result), "ValueError", "Cycle detected");
  CHECK_OK(CALL(&result, "ffi.DictClear", dict));
  TVMFFIAny *owned[] = {&list, &array, &dict};
  for (int i = 0; i < COUNT(owned); i++) TenonAnyRelease(owned[i]);
}

/* A value of 2^200 leaves is a graph of 201 nodes, and too much as plain text. */
static void sharing_is_not_expanded(void) {
  TVMFFIAny value = TenonAnyNone(), next, text;
  for (int depth = 0; depth < 200; depth++) {
    CHECK_OK(CALL(&next, "ffi.Array", value, value));
    TenonAnyRelease(&value);
    value = next;
  }
  if (scaled(1, 0)) CHECK_FAILS(stringify(value, &text), "ValueError", "repeat shared values");
  CHECK_OK(save(value, &text));
  CHECK(bytes_contain(TenonAnyGetText(&text), "{\"root_index\":200,"));
  CHECK_OK(CALL(&next, "ffi.FromJSONGraphString", text));
  TVMFFIAny *owned[] = {&value, &next, &text};
  for (int i = 0; i < COUNT(owned); i++) TenonAnyRelease(owned[i]);
}

static void *run(void *unused) {
  text_and_graph_at_the_limit("[", "]");
  text_and_graph_at_the_limit("{\"k\":", "}");
  if (scaled(1, 0)) past_the_limit();
  cycles();
  sharing_is_not_expanded();
  return unused;
}

int main(void) {
  pthread_attr_t small;
  pthread_t thread;
  CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 << 10) == 0);
  CHECK(pthread_create(&thread, &small, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
  return 0;
}

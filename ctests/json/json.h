/* What the JSON tests share. */
#ifndef CTESTS_JSON_JSON_H_
#define CTESTS_JSON_JSON_H_

#include "check.h"

static inline int parse(const char *text, TVMFFIAny *value) {
  return CALL(value, "ffi.json.Parse", TenonAnyString(text));
}

static inline int stringify(TVMFFIAny value, TVMFFIAny *text) {
  return CALL(text, "ffi.json.Stringify", value, TenonAnyNone());
}

static inline int save(TVMFFIAny value, TVMFFIAny *text) {
  return CALL(text, "ffi.ToJSONGraphString", value, TenonAnyNone());
}

static inline int load(const char *text, TVMFFIAny *value) {
  return CALL(value, "ffi.FromJSONGraphString", TenonAnyString(text));
}

/* Parsing `text` and writing it again, compactly, gives `expected`. */
static inline void check_rewritten(const char *text, const char *expected) {
  TVMFFIAny value, again;
  CHECK_OK(parse(text, &value));
  CHECK_OK(stringify(value, &again));
  CHECK_TEXT(&again, expected);
  TenonAnyRelease(&value);
  TenonAnyRelease(&again);
}

/* A copy of `text` with double quotes for its single ones. It lasts until the next call but one. */
static inline const char *quoted(const char *text) {
  static char copies[2][2048];
  static int turn;
  char *copy = copies[turn ^= 1];
  CHECK(strlen(text) < sizeof copies[0]);
  strcpy(copy, text);
  for (char *at = copy; (at = strchr(at, '\''));) *at = '"';
  return copy;
}

#endif /* CTESTS_JSON_JSON_H_ */

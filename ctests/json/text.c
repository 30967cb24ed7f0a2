/* Text as people save it parses to the clean text's value, and bad text is refused by position. */
#include "json.h"

static void saved_forms_agree(void) {
  const char *clean = "{\"größe\":[1,\"😄 a\\/b\"],\"ok\":true}";
  check_rewritten(clean, clean);
  check_rewritten("\xef\xbb\xbf{\"größe\":[1,\"😄 a/b\"],\"ok\":true}", clean);
  check_rewritten("{\r\n\t\"größe\" : [ 1,\r\n \"😄 a/b\" ],\r\n \"ok\": true\r\n}\r\n", clean);
  check_rewritten("{\"gr\\u00F6\\u00dfe\":[1,\"\\ud83d\\ude04 a/b\"],\"\\u006fk\":true}", clean);
  check_rewritten("\"\\b\\f\\n\\r\\t\\u0000\x7f\xff\"", "\"\\b\\f\\n\\r\\t\\u0000\\u007f\xff\"");
  check_rewritten("{\"a\":1,\"b\":2,\"a\":3}", "{\"a\":3,\"b\":2}");
}

/* The reader and the writer take eight bytes at a time, so try a special byte at each offset. */
static void escapes_are_found_at_every_offset(void) {
  const char *escapes[] = {"\\\"", "\\\\", "\\/", "\\n", "\\u001f", "\\u007f", "é", ""};
  for (int i = 0; i < COUNT(escapes); i++) {
    for (int before = 0; before < 18; before++) {
      for (int after = 0; after < 10; after++) {
        char text[64];
        const char *filler = " !#[]~\x80\xa2\xdc\xaf\xff 0123456789";
        snprintf(text, sizeof text, "\"%.*s%s%.*s\"", before, filler, escapes[i], after, filler);
        check_rewritten(text, text);
      }
    }
  }
}

static void errors_give_the_place(void) {
  const char *cases[][2] = {
      {"", "Expecting value: line 1 column 1 (char 0)"},
      {"\xef\xbb\xbf[1,]", "Expecting value: line 1 column 4 (char 3)"},
      {"{\r\n'a' 1}", "Expecting ':' delimiter: line 2 column 5 (char 7)"},
      {"[1}", "Expecting ',' delimiter: line 1 column 3 (char 2)"},
      {"{'a':1,}", "Expecting property name enclosed in double quotes: line 1 column 8 (char 7)"},
      {"['a long string'] x", "Extra data: line 1 column 19 (char 18)"},
      {"['a\\n", "Unterminated string starting at: line 1 column 2 (char 1)"},
      {"'a long one\n'", "Invalid control character at: line 1 column 12 (char 11)"},
      {"'\\", "Invalid \\escape: line 1 column 3 (char 2)"},
      {"'\\u+123'", "Invalid \\uXXXX escape: line 1 column 3 (char 2)"},
      {"'\\ud800x'", "Invalid surrogate pair of \\uXXXX escapes: line 1 column 3 (char 2)"},
      {"'\\ud800\\u0041'", "Invalid surrogate pair of \\uXXXX escapes: line 1 column 10 (char 9)"},
      {"[1, // one\n2]", "line 1 column 5 (char 4); JSON has no comments"},
      {"```json\n1\n```", "line 1 column 1 (char 0); this is a Markdown code fence"},
      {"\xff\xfe[", "must be UTF-8"},
  };
  TVMFFIAny value;
  for (int i = 0; i < COUNT(cases); i++) {
    CHECK_FAILS(parse(quoted(cases[i][0]), &value), "ValueError", cases[i][1]);
  }
}

/* Under valgrind this shows that nothing is read past the end, and no half-built value leaks. */
static void every_truncation_is_refused(void) {
  const char *whole = quoted("{'a long key':[-1.5e3,'\\ud83d\\ude04 text',{'b':null}],'c':false}");
  for (size_t size = 0; size < strlen(whole); size++) {
    char *cut = strndup(whole, size);
    TVMFFIAny value;
    CHECK_FAILS(parse(cut, &value), "ValueError", ": line 1 column ");
    free(cut);
  }
}

static void writer_indents_and_refuses(void) {
  TVMFFIAny value, text;
  CHECK_OK(parse(quoted("{'a':[1,[]]}"), &value));
  CHECK_OK(CALL(&text, "ffi.json.Stringify", value, TenonAnyInt(2)));
  CHECK_TEXT(&text, quoted("{\n  'a': [\n    1,\n    [\n    ]\n  ]\n}"));
  TenonAnyRelease(&text);
  CHECK_FAILS(CALL(&text, "ffi.json.Stringify", value, TenonAnyInt(INT64_C(1) << 40)), NULL, "");
  CHECK_FAILS(CALL(&text, "ffi.json.Stringify", value, TenonAnyInt(1025)), "ValueError", "indent");
  TenonAnyRelease(&value);

  CHECK_OK(CALL(&value, "ffi.Map", TenonAnyInt(1), TenonAnyInt(2)));
  CHECK_FAILS(stringify(value, &text), "ValueError", "Expect key to be string, got `int`");
  TenonAnyRelease(&value);
  CHECK_FAILS(stringify(TenonAnyPointer(&text), &text), "ValueError", "Unsupported type: `void*`");
}

int main(void) {
  saved_forms_agree();
  escapes_are_found_at_every_offset();
  errors_give_the_place();
  every_truncation_is_refused();
  writer_indents_and_refuses();
  return 0;
}

/* Numbers are written as printf writes them and read as strtod reads them. */
#include <math.h>

#include "json.h"

static uint64_t next(void) {
  static uint64_t state = 88172645463325252u;
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

static void check_read(const char *text) {
  TVMFFIAny value;
  double expected = strtod(text, NULL);
  CHECK_OK(parse(text, &value));
  if (value.type_index == kTVMFFIInt) value.v_float64 = (double)value.v_int64;
  if (memcmp(&value.v_float64, &expected, sizeof expected)) check_failed(__FILE__, __LINE__, text);
}

static void check_float(double number) {
  if (!isfinite(number)) return;
  char expected[40];
  int whole = fabs(number) < 0x1p53 && number == trunc(number);
  snprintf(expected, sizeof expected, whole ? "%.1f" : "%.17g", number);
  TVMFFIAny text;
  CHECK_OK(stringify(TenonAnyFloat(number), &text));
  CHECK_TEXT(&text, expected);
  TenonAnyRelease(&text);
  check_read(expected);
}

static void check_with_neighbours(double number) {
  check_float(number);
  check_float(nextafter(number, 0));
  check_float(-nextafter(number, INFINITY));
}

int main(void) {
  for (int power = -1074; power <= 1023; power++) check_with_neighbours(ldexp(1, power));
  for (int power = -323; power <= 308; power++) check_with_neighbours(pow(10, power));
  for (int64_t round = scaled(30000, 300); round > 0; round--) {
    uint64_t bits = next();
    double any;
    memcpy(&any, &bits, sizeof any);
    check_float(any);
    check_float(ldexp((double)(next() >> 11), -(int)(next() % 72))); /* with ties to round */
    check_float(ldexp((double)(next() >> 44), -(int)(next() % 32)));
    char text[48];
    snprintf(text, sizeof text, "%.*f", 1 + (int)(next() % 20), (double)(next() >> 30) / 997);
    check_read(text);
  }

  check_rewritten("[NaN,Infinity,-Infinity,-0.0,-0]", "[NaN,Infinity,-Infinity,-0.0,0]");
  check_rewritten("[01,1.,.5,-.5,1E2,1e-999]", "[1,1.0,0.5,-0.5,100.0,0.0]");
  const char *limits = "[9223372036854775807,-9223372036854775808,999999999999999999]";
  check_rewritten(limits, limits);
  check_rewritten("9223372036854775808", "9.2233720368547758e+18");
  check_rewritten("-18446744073709551617", "-1.8446744073709552e+19");

  TVMFFIAny value;
  CHECK_FAILS(parse("[1e999]", &value), "ValueError", "too large for a float: line 1 column 2");
  const char *malformed[] = {"-", ".", "+1", "--1", "1e", "1.2.3", "1-2", "-NaN", "-Inf", "inf"};
  for (int i = 0; i < COUNT(malformed); i++) {
    CHECK_FAILS(parse(malformed[i], &value), "ValueError", "Expecting value: line 1 column 1");
  }
  return 0;
}

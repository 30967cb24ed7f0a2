/* Signatures are read as people write them, and a bad one is an error that points at the word. */
#include "calls.h"

PACKED(nothing) { return 0; }

static TVMFFIObjectHandle kernel, declared;

static void reads_as(const char *text, const char *usual) {
  TVMFFIAny found;
  CHECK_OK(TenonFunctionDeclare(kernel, text, &declared));
  CHECK_OK(TenonFunctionGetSignature(declared, &found));
  CHECK_TEXT(&found, usual);
  TenonAnyRelease(&found);
  TVMFFIObjectDecRef(declared);
}

#define REFUSED(text, why) \
  CHECK_FAILS(TenonFunctionDeclare(kernel, text, &declared), "ValueError", why)

static void spelling_does_not_matter(void) {
  reads_as("", "");
  reads_as("cpu:", "cpu:");
  reads_as("\xef\xbb\xbf hip | cuda :\r\n\tx:T [ ... , d * 2 , ] rows,\r\n y : T = f32 [1+b] ,\r\n",
           "rocm|cuda: x: T=float32[..., 2*d] rows, y: T[b+1]");
  reads_as("out out: bool[] host align(8)=None, on: bool=True, \xce\xb5: float=1e-5",
           "out out: bool[] align(8) host = None, on: bool = true, \xce\xb5: float = 1e-5");
}

static void a_mistake_is_pointed_at(void) {
  REFUSED("n: int,\n  x: flaot32[n]", "not `flaot32`\n  x: flaot32[n]\n     ^^^^^^^");
  REFUSED("x: float[n]", "expected a dtype, such as float32, not `float`");
  REFUSED("x: float23[n]", "not `float23`");
  REFUSED("x: double", "expected int, float, bool, str, any or a dtype, not `double`");
  REFUSED("x: float32", "expected `[`, but the text ends");
  REFUSED("x: T[n", "expected `,` or `]`");
  REFUSED("x: T[n] y: T[n]", "not `y`");
  REFUSED("gpu: x: T[n]", "expected a device (cpu, cuda, rocm or ascend), not `gpu`");
  REFUSED("output y: T[n]", "`output` is no access");
  REFUSED("x: T[n], out: T[n]", "`out` is an access, and a name must follow");
  REFUSED("out n: int", "`out` is for tensors");
  REFUSED("x: int, x: int", "two parameters are named `x`");
  REFUSED("x: T=int8[], y: T=int8[]", "`T` is limited twice");
  REFUSED("x: T[n, ...]", "`...` must be the first axis");
  REFUSED("x: T[n/0]", "a number above 0");
  REFUSED("x: T[m*n]", "expected a number, not `n`");
  REFUSED("x: T[99999999999999999999]", "expected an axis");
  REFUSED("x: T[n], n: float", "`n` is a size, and a parameter that is no int");
  REFUSED("x: T[n] rows strided", "`strided` repeats or contradicts");
  REFUSED("x: T[n] align(24)", "a power of two up to 4096, not `24`");
  REFUSED("n: int = 1.5", "not `1.5`");
  REFUSED("x: T[n] = 0", "expected None");
  REFUSED("s: str = 'open", "a quoted string");
  REFUSED("\xff", "it is not text");
}

static void limits_are_stated(void) {
  static char text[9000];
  char *end = text;
  for (int i = 0; i < 65; ++i) end += sprintf(end, "p%d: int,", i);
  REFUSED(text, "at most 64 parameters");
  end = text + sprintf(text, "x: T[");
  for (int i = 0; i < 33; ++i) end += sprintf(end, "n%d,", i);
  REFUSED(text, "at most 32 names of sizes");
  memset(text, ' ', sizeof text - 1);
  REFUSED(text, "over 8192 bytes");
}

int main(void) {
  kernel = make_function(nothing, NULL, NULL);
  spelling_does_not_matter();
  a_mistake_is_pointed_at();
  limits_are_stated();
  REFUSED(NULL, "`signature` is NULL");
  TVMFFIAny none;
  CHECK_OK(TenonFunctionGetSignature(kernel, &none));
  CHECK(none.type_index == kTVMFFINone);
  TVMFFIObjectDecRef(kernel);
  return 0;
}

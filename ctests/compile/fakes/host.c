/* Prints what the NVRTC that Tenon finds makes of an empty source. */
#include <locale.h>
#include <string.h>
#include <tenon/tenon.h>

int main(void) {
  if (!setlocale(LC_CTYPE, "C.UTF-8")) return puts("there is no C.UTF-8 locale"), 1;
  TVMFFIAny image = TenonAnyNone();
  if (TenonCompile("", "compute_80", NULL, 0, &image)) return TenonErrorPrint(stderr);
  TVMFFIByteArray text = TenonAnyGetText(&image);
  if (memchr(text.data, 0, text.size)) puts("the PTX has a NUL");
  if (strcmp(setlocale(LC_CTYPE, NULL), "C.UTF-8")) puts("the locale has changed");
  printf("%.*s", (int)text.size, text.data);
  TenonAnyRelease(&image);
}

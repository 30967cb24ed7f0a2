/* Declares a symbol that nobody defines, and never uses it. */
#include <tenon/tenon.h>

__asm__(".globl mentioned_but_never_used");

TENON_KERNEL(version) {
  *result = TenonAnyInt(7);
  return 0;
}

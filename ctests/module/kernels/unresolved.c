/* One of its functions needs a symbol that nothing defines. */
#include <tenon/tenon.h>

int defined_by_nobody(void);

TENON_KERNEL(broken) { return defined_by_nobody(); }

TENON_KERNEL(sound) {
  *result = TenonAnyInt(3);
  return 0;
}

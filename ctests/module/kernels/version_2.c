#include <tenon/tenon.h>

TENON_KERNEL(version) {
  *result = TenonAnyInt(2);
  return 0;
}

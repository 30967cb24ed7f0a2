#include <tenon/tenon.h>

TENON_KERNEL(version) {
  *result = TenonAnyInt(1);
  return 0;
}

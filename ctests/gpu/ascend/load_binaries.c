/* Each file loads as an Ascend image, and is refused when it is cut short. Usage: FILE... */
#include "check.h"

static int load(const char *data, size_t size) {
  TVMFFIObjectHandle image = NULL;
  int status = TenonImageLoad(kDLAscend, 0, data, size, &image);
  TVMFFIObjectDecRef(image);
  return status;
}

int main(int argc, char **argv) {
  static char data[16 << 20];
  for (int i = 1; i < argc; i++) {
    FILE *file = fopen(argv[i], "rb");
    CHECK(file);
    size_t size = fread(data, 1, sizeof data, file);
    CHECK(feof(file) && !fclose(file));
    CHECK_OK(load(data, size));
    CHECK_FAILS(load(data, size - 1), "ValueError", "cut short");
    CHECK_FAILS(load(data, size / 2), "ValueError", "cut short");
  }
  printf("%d binaries load\n", argc - 1);
  return 0;
}

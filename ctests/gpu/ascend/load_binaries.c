/* Each file loads as an Ascend image, with its type of core, and is refused when it is cut short.
 * Usage: (FILE notes|vector|core)... */
#include "check.h"
#include "sim.h"
#include "ascend/acl.h"

static int load(const char *data, size_t size) {
  TVMFFIObjectHandle image = NULL;
  int status = TenonImageLoad(kDLAscend, 0, data, size, &image);
  TVMFFIObjectDecRef(image);
  return status;
}

static uint32_t magic_named(const char *name) {
  if (!strcmp(name, "notes")) return 0;
  return strcmp(name, "vector") ? ACL_RT_BINARY_MAGIC_ELF_AICORE
                                : ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE;
}

int main(int argc, char **argv) {
  static char data[16 << 20];
  const uint32_t *magic = dlsym(dlopen(getenv("TENON_ASCEND_LIBRARY"), RTLD_NOW), "tenon_sim_magic");
  for (int i = 1; i < argc; i += 2) {
    FILE *file = fopen(argv[i], "rb");
    CHECK(file);
    size_t size = fread(data, 1, sizeof data, file);
    CHECK(feof(file) && !fclose(file));
    CHECK_OK(load(data, size));
    CHECK(*magic == magic_named(argv[i + 1]));
    CHECK_FAILS(load(data, size - 1), "ValueError", "cut short");
    CHECK_FAILS(load(data, size / 2), "ValueError", "cut short");
  }
  printf("%d binaries load\n", argc / 2);
  return 0;
}

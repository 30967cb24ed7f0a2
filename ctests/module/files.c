/* Files that are missing, cut short, unresolved, oddly named, or rebuilt since they were loaded. */
#include <elf.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

#include "modules.h"

static char content[1 << 20];

/* Writes the first `limit` bytes of one file as another, and gives the first's whole size. */
static size_t copy(const char *from, const char *to, size_t limit) {
  FILE *source = fopen(from, "rb"), *target = fopen(to, "wb");
  size_t size = fread(content, 1, sizeof content, source);
  CHECK(feof(source));
  fwrite(content, 1, size < limit ? size : limit, target);
  CHECK(!fclose(source) && !fclose(target));
  return size;
}

static void both_loaders_refuse(const char *path, const char *phrase) {
  TVMFFIObjectHandle module = NULL;
  TVMFFIAny result;
  CHECK_FAILS(TenonModuleLoad(path, &module), NULL, phrase);
  CHECK_FAILS(CALL(&result, "ffi.ModuleLoadFromFile", TenonAnyString(path)), NULL, phrase);
  CHECK(module == NULL);
}

static int64_t version_at(const char *path) {
  TVMFFIAny module = load(path);
  int64_t version = ask(module, "version", TenonAnyNone());
  TenonAnyRelease(&module);
  return version;
}

static void what_is_no_library_is_named(void) {
  TVMFFIAny result;
  both_loaders_refuse("./missing.so", "missing.so");
  FILE *text = fopen("text.so", "w");
  CHECK(fprintf(text, "%200s\n", "no library") > 0 && !fclose(text));
  both_loaders_refuse("./text.so", "text.so");
  CHECK(!mkdir("folder.so", 0700));
  both_loaders_refuse("./folder.so", "folder.so");
  CHECK(!unlink("text.so") && !rmdir("folder.so"));
  CHECK_FAILS(TenonModuleLoad("", &(TVMFFIObjectHandle){0}), NULL, "");
  CHECK_FAILS(CALL(&result, "ffi.ModuleLoadFromFile", TenonAnyString("model.unheard")),
              "RuntimeError", "unheard");
}

static void cut_file_is_refused(void) {
  size_t size = copy(KERNEL("basic"), "cut.so", 0);
  for (size_t kept = 0; kept <= size / 2; kept += kept < 128 ? 16 : 1021) {
    copy(KERNEL("basic"), "cut.so", kept);
    both_loaders_refuse("./cut.so", "cut.so");
  }
  CHECK(!unlink("cut.so"));
}

static void unresolved_symbol_is_named_even_after_a_lazy_load(void) {
  TVMFFIObjectHandle module;
  TVMFFIAny lazy;
  CHECK_FAILS(TenonModuleLoad(KERNEL("unresolved"), &module), NULL, "defined_by_nobody");
  CHECK_OK(CALL(&lazy, "ffi.ModuleLoadFromFile", TenonAnyString(KERNEL("unresolved"))));
  CHECK_FAILS(TenonModuleLoad(KERNEL("unresolved"), &module), NULL, "defined_by_nobody");
  CHECK(ask(lazy, "sound", TenonAnyNone()) == 3);
  TenonAnyRelease(&lazy);
}

static void unused_undefined_symbol_is_no_obstacle(void) {
  TVMFFIAny lazy;
  copy(KERNEL("unused_import"), "lazy.so", SIZE_MAX);
  CHECK_OK(CALL(&lazy, "ffi.ModuleLoadFromFile", TenonAnyString("./lazy.so")));
  CHECK(version_at("./lazy.so") == 7 && version_at(KERNEL("unused_import")) == 7);
  CHECK(!unlink("lazy.so"));
  TenonAnyRelease(&lazy);
}

static void another_processor_is_named(void) {
  copy(KERNEL("version_1"), "foreign.so", SIZE_MAX);
  FILE *file = fopen("foreign.so", "r+b");
  CHECK(!fseek(file, offsetof(Elf64_Ehdr, e_machine), SEEK_SET));
  CHECK(fwrite(&(Elf64_Half){EM_RISCV}, sizeof(Elf64_Half), 1, file) == 1 && !fclose(file));
  both_loaders_refuse("./foreign.so", "another processor, riscv64");
  CHECK(!unlink("foreign.so"));
}

static void any_name_will_do(void) {
  const char *paths[] = {"./größe mit Leerzeichen.so", "./\xff.so", "./libx.so.1", "bare.so"};
  for (int i = 0; i < COUNT(paths); ++i) {
    copy(KERNEL("version_1"), paths[i], SIZE_MAX);
    CHECK(version_at(paths[i]) == 1 && !unlink(paths[i]));
  }
}

static void rebuilt_file_never_runs_the_old_code_in_silence(void) {
  copy(KERNEL("version_1"), "kernel.so", SIZE_MAX);
  TVMFFIAny old = load("./kernel.so");
  /* Linkers remove the old file and write a new one. */
  for (int version = 2; version <= 5; ++version) {
    CHECK(!unlink("kernel.so"));
    copy(version % 2 ? KERNEL("version_1") : KERNEL("version_2"), "kernel.so", SIZE_MAX);
    CHECK(version_at("./kernel.so") == 2 - version % 2);
  }
  CHECK(ask(old, "version", TenonAnyNone()) == 1 && !unlink("kernel.so"));
  TenonAnyRelease(&old);
  both_loaders_refuse("./kernel.so", "kernel.so");
}

int main(void) {
  char folder[] = "/tmp/tenon files XXXXXX";
  CHECK(mkdtemp(folder) && !chdir(folder));
  what_is_no_library_is_named();
  cut_file_is_refused();
  unresolved_symbol_is_named_even_after_a_lazy_load();
  unused_undefined_symbol_is_no_obstacle();
  another_processor_is_named();
  any_name_will_do();
  rebuilt_file_never_runs_the_old_code_in_silence();
  CHECK(!rmdir(folder));
  return 0;
}

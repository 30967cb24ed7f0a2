/* Kernel images. A driver is given no length, so it trusts a NUL or the image's own sizes. */
#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core.h"

enum { NEWEST_PTX = 9, FATBIN_MAGIC = (int)0xBA55ED50 };
/* Sections with a size and no bytes, which relocatable cubins have. */
enum { SHT_CUDA_GLOBAL = 0x70000007, SHT_CUDA_SHARED = 0x7000000A };
static const char BUNDLE_MAGIC[] = "__CLANG_OFFLOAD_BUNDLE__", COMPRESSED_MAGIC[] = "CCOB";

/* Asks the kernel, which answers with an error where a read would fault. */
static bool readable(const char *byte) {
  int ends[2];
  if (pipe(ends)) abort();
  bool ok = write(ends[1], byte, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return ok;
}

/* Grows the image to hold `bytes` at `offset`. */
static int extend(Image *image, uint64_t offset, uint64_t bytes) {
  if (offset > INT32_MAX || bytes > INT32_MAX) {
    return violation(E_INVALID_IMAGE, "an image's own sizes reach past its buffer");
  }
  size_t page = getpagesize();
  for (; image->size < offset + bytes; image->size++) {
    const char *next = image->bytes + image->size;
    if ((uintptr_t)next % page == 0 && !readable(next)) {
      return violation(E_INVALID_IMAGE, image->text ? "PTX does not end in NUL"
                                                    : "an image's own sizes reach past its buffer");
    }
  }
  return 0;
}

static void add_member(Image *image, size_t offset) {
  if (image->member_count < IMAGE_MEMBERS) image->members[image->member_count++] = offset;
}

static int read_elf(Image *image) {
  add_member(image, 0);
  TRY(extend(image, 0, sizeof(Elf64_Ehdr)));
  const Elf64_Ehdr *header = (const void *)image->bytes;
  if (header->e_machine != vendor.elf_machine) return E_NO_BINARY;
  TRY(extend(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)));
  TRY(extend(image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)));
  for (size_t i = 0; i < header->e_shnum; i++) {
    Elf64_Shdr section;
    memcpy(&section, image->bytes + header->e_shoff + i * sizeof section, sizeof section);
    bool empty = section.sh_type == SHT_CUDA_GLOBAL || section.sh_type == SHT_CUDA_SHARED;
    if (empty && header->e_machine == EM_CUDA) continue;
    if (section.sh_type != SHT_NOBITS) TRY(extend(image, section.sh_offset, section.sh_size));
  }
  return 0;
}

/* The headers of the containers, as far as they are read here. */
typedef struct {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t body_size;
} FatbinHeader;

typedef struct __attribute__((packed)) {
  uint32_t kind, header_size;
  uint64_t body_size;
  uint32_t compressed_size;
} FatbinEntry;

typedef struct {
  uint64_t offset, size, name_size; /* the name follows */
} BundleEntry;

typedef struct {
  uint32_t magic;
  uint16_t version, method; /* the size follows: 4 bytes in version 2, and 8 in version 3 */
} CompressedHeader;

static int read_at(Image *image, uint64_t offset, void *out, size_t bytes) {
  TRY(extend(image, offset, bytes));
  memcpy(out, image->bytes + offset, bytes);
  return 0;
}

static int read_fatbin(Image *image) {
  FatbinHeader header;
  TRY(read_at(image, 0, &header, sizeof header));
  TRY(extend(image, header.header_size, header.body_size));
  uint64_t at = header.header_size;
  while (at < header.header_size + header.body_size) {
    FatbinEntry entry;
    TRY(read_at(image, at, &entry, sizeof entry));
    if (!entry.header_size || entry.body_size > header.body_size) return E_INVALID_IMAGE;
    if (!entry.compressed_size) add_member(image, at + entry.header_size);
    at += entry.header_size + entry.body_size;
  }
  image->opaque = !image->member_count;
  return 0;
}

static int read_bundle(Image *image) {
  uint64_t count;
  TRY(read_at(image, strlen(BUNDLE_MAGIC), &count, sizeof count));
  uint64_t at = strlen(BUNDLE_MAGIC) + sizeof count;
  for (uint64_t i = 0; i < count; i++) {
    BundleEntry entry;
    TRY(read_at(image, at, &entry, sizeof entry));
    TRY(extend(image, entry.offset, entry.size));
    if (entry.size >= sizeof(Elf64_Ehdr) && !memcmp(image->bytes + entry.offset, ELFMAG, SELFMAG)) {
      add_member(image, entry.offset);
    }
    at += sizeof entry + entry.name_size;
  }
  return 0;
}

static int read_compressed_bundle(Image *image) {
  CompressedHeader header;
  TRY(read_at(image, 0, &header, sizeof header));
  if (header.version != 2 && header.version != 3) return E_INVALID_IMAGE;
  uint64_t size = 0;
  TRY(read_at(image, sizeof header, &size, header.version == 2 ? 4 : 8));
  image->opaque = true;
  return extend(image, 0, size);
}

/* Compiles nothing, but notices text that is cut short or that runs on into other bytes. */
static int read_ptx(Image *image) {
  image->text = true;
  add_member(image, 0);
  bool binary = false;
  for (;;) {
    TRY(extend(image, image->size, 1));
    unsigned char byte = image->bytes[image->size - 1];
    if (!byte) break;
    if (byte < ' ' && !isspace(byte)) binary = true;
  }
  const char *version = strstr(image->bytes, ".version");
  if (!version) return E_INVALID_IMAGE;
  if (binary) return violation(E_BAD_PTX, "PTX does not end in NUL");
  if (atoi(version + strlen(".version")) > NEWEST_PTX) return vendor.ptx_too_new;
  int depth = 0;
  const char *tail = NULL;
  for (const char *at = version; *at; at++) {
    if (*at == '{') depth++;
    if (*at == '}') {
      depth--;
      tail = at + 1;
    }
  }
  if (depth || !tail) return E_BAD_PTX;
  tail += strspn(tail, " \t\r\n;");
  return !*tail || *tail == '/' || *tail == '.' ? 0 : E_BAD_PTX;
}

int image_read(const void *data, Image *out) {
  if (!data) return E_INVALID_VALUE;
  *out = (Image){.bytes = data};
  const int fatbin = FATBIN_MAGIC;
  int (*read)(Image *) = NULL;
  if (!strncmp(data, ELFMAG, SELFMAG)) read = read_elf;
  if (vendor.ascend && !read) return E_INVALID_IMAGE;
  if (!vendor.hip && !strncmp(data, (const char *)&fatbin, sizeof fatbin)) read = read_fatbin;
  if (vendor.hip && !strncmp(data, BUNDLE_MAGIC, strlen(BUNDLE_MAGIC))) read = read_bundle;
  if (vendor.hip && !strncmp(data, COMPRESSED_MAGIC, strlen(COMPRESSED_MAGIC))) {
    read = read_compressed_bundle;
  }
  if (!read) return vendor.hip ? E_INVALID_IMAGE : read_ptx(out);
  if ((uintptr_t)data % 8) return violation(E_INVALID_IMAGE, "a binary image is misaligned");
  return read(out);
}

bool image_names(Image image, const char *kernel) {
  if (image.opaque) return true;
  size_t length = strlen(kernel);
  const char *end = image.bytes + image.size;
  for (const char *at = image.bytes + 1; length && at < end; at++) {
    at = memmem(at, end - at - 1, kernel, length);
    if (!at) return false;
    if (!image.text && !at[-1] && !at[length]) return true;
    bool entry = at - image.bytes >= 7 && !memcmp(at - 7, ".entry", 6) && isspace(at[-1]);
    if (entry && strchr("( \t\r\n", at[length])) return true;
  }
  return false;
}

static void write_elf(FILE *out, const char *names) {
  Elf64_Ehdr header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                       .e_type = ET_DYN,
                       .e_machine = vendor.elf_machine,
                       .e_version = EV_CURRENT,
                       .e_shoff = sizeof header,
                       .e_ehsize = sizeof header,
                       .e_phentsize = sizeof(Elf64_Phdr),
                       .e_shentsize = sizeof(Elf64_Shdr),
                       .e_shnum = 2,
                       .e_shstrndx = 1};
  Elf64_Shdr sections[2] = {[1] = {.sh_type = SHT_STRTAB,
                                   .sh_offset = sizeof header + sizeof sections,
                                   .sh_size = strlen(names) + 2}};
  fwrite(&header, sizeof header, 1, out);
  fwrite(sections, sizeof sections, 1, out);
  fputc(0, out);
  for (; *names; names++) fputc(*names == ' ' ? 0 : *names, out);
  fputc(0, out);
}

static void write_ptx(FILE *out, const char *names) {
  fputs(".version 7.0\n.target sm_80\n.address_size 64\n", out);
  while (*names && *names != ' ') {
    int length = (int)strcspn(names, " ");
    fprintf(out, ".visible .entry %.*s()\n{\n  ret;\n}\n", length, names);
    names += length;
    if (*names) names++;
  }
}

void *image_make(const char *names, bool binary, size_t *size) {
  char *bytes;
  FILE *out = open_memstream(&bytes, size);
  if (!out) abort();
  if (binary || vendor.hip || vendor.ascend) {
    write_elf(out, names);
  } else {
    write_ptx(out, names);
  }
  fclose(out);
  return bytes;
}

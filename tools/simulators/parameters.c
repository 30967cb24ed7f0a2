/* The sizes of a kernel's parameters, as its image records them. */
#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"

static void set_size(Parameters *out, size_t position, size_t size) {
  if (position >= ARGUMENT_LIMIT) abort();
  out->sizes[position] = size;
  if (position >= out->count) out->count = position + 1;
}

static uint64_t little_endian(const void *bytes, size_t size) {
  uint64_t number = 0;
  memcpy(&number, bytes, size);
  return number;
}

/* Reads ".entry name(.param .u64 a, .param .align 8 .b8 b[24])". */
static void read_ptx(const char *text, const char *kernel, Parameters *out) {
  size_t length = strlen(kernel);
  const char *at = text;
  do {
    at = strstr(at, ".entry");
    if (!at) return;
    at += strlen(".entry");
    at += strspn(at, " \t\r\n");
  } while (strncmp(at, kernel, length) || !strchr("( \t\r\n", at[length]));

  const char *end = at + strcspn(at, "){");
  while ((at = strstr(at, ".param")) && at < end) {
    const char *next = at + strcspn(at, ",)");
    while (at < next && !(at[0] == '.' && strchr("bfsu", at[1]) && isdigit(at[2]))) at++;
    const char *bracket = memchr(at, '[', next - at);
    set_size(out, out->count, atoi(at + 2) / 8 * (bracket ? atoi(bracket + 1) : 1));
    at = next;
  }
}

/* A function's attributes: a form, a meaning, and two bytes that are a value or a value's size. */
static void read_cubin_attributes(const uint8_t *at, size_t size, Parameters *out) {
  enum { SIZED = 4, PARAMETER = 0x17, LARGE_PARAMETER = 0x45 };
  for (const uint8_t *end = at + size; at < end; at += 4) {
    if (at[0] != SIZED) continue;
    if (at[1] == PARAMETER || at[1] == LARGE_PARAMETER) {
      uint32_t word = little_endian(at + 12, 4);
      set_size(out, little_endian(at + 8, 2), at[1] == PARAMETER ? word >> 18 : word & 0xffff);
    }
    at += little_endian(at + 2, 2);
  }
}

/* One value of MessagePack, of the types that AMD's metadata has. */
typedef struct {
  uint64_t number; /* or the bytes of a string, the items of an array, or the pairs of a map */
  const char *text;
  size_t children; /* the values that follow as its parts */
} Token;

static uint64_t take_big_endian(const uint8_t **at, size_t size) {
  uint64_t number = 0;
  while (size--) number = number << 8 | *(*at)++;
  return number;
}

static Token take_token(const uint8_t **at) {
  uint8_t tag = *(*at)++;
  bool is_map = tag >> 4 == 0x8 || tag == 0xde || tag == 0xdf;
  bool is_array = tag >> 4 == 0x9 || tag == 0xdc || tag == 0xdd;
  bool is_text = tag >> 5 == 0x5 || (tag >= 0xd9 && tag <= 0xdb);
  Token token = {.number = tag < 0x80 ? tag : is_text ? tag & 31 : tag & 15};
  if (tag >= 0xcc && tag <= 0xd3) token.number = take_big_endian(at, 1 << (tag & 3));
  if (tag >= 0xd9 && tag <= 0xdb) token.number = take_big_endian(at, 1 << (tag - 0xd9));
  if (tag >= 0xdc && tag <= 0xdf) token.number = take_big_endian(at, 2 << (tag & 1));
  token.children = is_map ? 2 * token.number : is_array ? token.number : 0;
  if (is_text) {
    token.text = (const char *)*at;
    *at += token.number;
  }
  return token;
}

static const uint8_t *after_value(const uint8_t *at) {
  for (size_t left = 1; left; left--) left += take_token(&at).children;
  return at;
}

static bool starts_with(const uint8_t *value, const char *text) {
  Token token = take_token(&value);
  return token.text && token.number >= strlen(text) && !memcmp(token.text, text, strlen(text));
}

static bool is_text(const uint8_t *value, const char *text) {
  return starts_with(value, text) && take_token(&value).number == strlen(text);
}

/* The value of a key in a map, or NULL. */
static const uint8_t *lookup(const uint8_t *at, const char *key) {
  for (uint64_t pairs = take_token(&at).number; pairs--; at = after_value(after_value(at))) {
    if (is_text(at, key)) return after_value(at);
  }
  return NULL;
}

static void read_amd_metadata(const uint8_t *metadata, const char *name, Parameters *out) {
  const uint8_t *kernel = lookup(metadata, "amdhsa.kernels");
  for (size_t left = kernel ? take_token(&kernel).children : 0; left--;) {
    const uint8_t *argument = lookup(kernel, ".args");
    bool is_it = argument && is_text(lookup(kernel, ".name"), name);
    size_t count = is_it ? take_token(&argument).children : 0;
    for (; count--; argument = after_value(argument)) {
      if (starts_with(lookup(argument, ".value_kind"), "hidden_")) continue;
      const uint8_t *size = lookup(argument, ".size");
      set_size(out, out->count, take_token(&size).number);
    }
    kernel = after_value(kernel);
  }
}

static void read_notes(const uint8_t *at, size_t size, const char *kernel, Parameters *out) {
  enum { AMDGPU_METADATA = 32 };
  for (const uint8_t *end = at + size; at < end;) {
    Elf64_Nhdr note;
    memcpy(&note, at, sizeof note);
    at += sizeof note + (note.n_namesz + 3) / 4 * 4;
    if (note.n_type == AMDGPU_METADATA) read_amd_metadata(at, kernel, out);
    at += (note.n_descsz + 3) / 4 * 4;
  }
}

static void read_elf(const char *file, const char *kernel, Parameters *out) {
  static const char PREFIX[] = ".nv.info.";
  Elf64_Ehdr header;
  Elf64_Shdr names, section;
  memcpy(&header, file, sizeof header);
  if (header.e_shstrndx >= header.e_shnum) return;
  memcpy(&names, file + header.e_shoff + header.e_shstrndx * sizeof names, sizeof names);
  for (size_t i = 0; i < header.e_shnum; i++) {
    memcpy(&section, file + header.e_shoff + i * sizeof section, sizeof section);
    const char *name = file + names.sh_offset + section.sh_name;
    const uint8_t *bytes = (const uint8_t *)file + section.sh_offset;
    if (header.e_machine == EM_AMDGPU && section.sh_type == SHT_NOTE) {
      read_notes(bytes, section.sh_size, kernel, out);
    }
    if (!strncmp(name, PREFIX, strlen(PREFIX)) && !strcmp(name + strlen(PREFIX), kernel)) {
      read_cubin_attributes(bytes, section.sh_size, out);
    }
  }
}

Parameters image_parameters(Image image, const char *kernel) {
  Parameters found = {0};
  for (int i = 0; i < image.member_count && !found.count; i++) {
    const char *member = image.bytes + image.members[i];
    (strncmp(member, ELFMAG, SELFMAG) ? read_ptx : read_elf)(member, kernel, &found);
  }
  return found;
}

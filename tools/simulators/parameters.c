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
  for (at = strstr(at, ".param"); at && at < end; at = strstr(at, ".param")) {
    const char *next = at + strcspn(at, ",)");
    while (at < next && !(at[0] == '.' && strchr("bfsu", at[1]) && isdigit(at[2]))) at++;
    const char *bracket = memchr(at, '[', next - at);
    int bits = atoi(at + 2);
    int elements = bracket ? atoi(bracket + 1) : 1;
    set_size(out, out->count, bits / 8 * elements);
    at = next;
  }
}

/* A function's attributes: a form, a meaning, and two bytes that are a value or a value's size. */
static void read_cubin_attributes(const uint8_t *at, size_t size, Parameters *out) {
  enum { SIZED = 4, PARAMETER = 0x17, LARGE_PARAMETER = 0x45 };
  for (const uint8_t *end = at + size; at < end; at += 4) {
    if (at[0] != SIZED) continue;
    if (at[1] == PARAMETER || at[1] == LARGE_PARAMETER) {
      size_t position = little_endian(at + 8, 2);
      uint32_t size_and_flags = little_endian(at + 12, 4);
      set_size(out, position, at[1] == PARAMETER ? size_and_flags >> 18 : size_and_flags & 0xffff);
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

static Token take_text(const uint8_t **at, uint64_t bytes) {
  Token token = {.number = bytes, .text = (const char *)*at};
  *at += bytes;
  return token;
}

static Token array_of(uint64_t items) { return (Token){.number = items, .children = items}; }
static Token map_of(uint64_t pairs) { return (Token){.number = pairs, .children = 2 * pairs}; }

/* The first byte gives the type, and either the number or how many bytes of it follow. */
static Token take_token(const uint8_t **at) {
  uint8_t tag = take_big_endian(at, 1);
  switch (tag) {
    case 0x80 ... 0x8f:
      return map_of(tag - 0x80);
    case 0x90 ... 0x9f:
      return array_of(tag - 0x90);
    case 0xa0 ... 0xbf:
      return take_text(at, tag - 0xa0);
    case 0xcc ... 0xd3: /* integers of 1, 2, 4 and 8 bytes: unsigned, then signed */
      return (Token){.number = take_big_endian(at, 1 << (tag - 0xcc) % 4)};
    case 0xd9 ... 0xdb:
      return take_text(at, take_big_endian(at, 1 << (tag - 0xd9)));
    case 0xdc ... 0xdd:
      return array_of(take_big_endian(at, 2 << (tag - 0xdc)));
    case 0xde ... 0xdf:
      return map_of(take_big_endian(at, 2 << (tag - 0xde)));
    default: /* a small integer, nil or a boolean */
      return (Token){.number = tag};
  }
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
  uint64_t pairs = take_token(&at).number;
  for (uint64_t i = 0; i < pairs; i++) {
    const uint8_t *value = after_value(at);
    if (is_text(at, key)) return value;
    at = after_value(value);
  }
  return NULL;
}

static void read_amd_arguments(const uint8_t *at, Parameters *out) {
  size_t count = take_token(&at).children;
  for (size_t i = 0; i < count; i++) {
    if (!starts_with(lookup(at, ".value_kind"), "hidden_")) {
      const uint8_t *size = lookup(at, ".size");
      set_size(out, out->count, take_token(&size).number);
    }
    at = after_value(at);
  }
}

static void read_amd_metadata(const uint8_t *metadata, const char *name, Parameters *out) {
  const uint8_t *kernel = lookup(metadata, "amdhsa.kernels");
  if (!kernel) return;
  size_t count = take_token(&kernel).children;
  for (size_t i = 0; i < count; i++) {
    const uint8_t *arguments = lookup(kernel, ".args");
    if (arguments && is_text(lookup(kernel, ".name"), name)) read_amd_arguments(arguments, out);
    kernel = after_value(kernel);
  }
}

static void read_notes(const uint8_t *at, size_t size, const char *kernel, Parameters *out) {
  enum { AMDGPU_METADATA = 32 };
  for (const uint8_t *end = at + size; at < end;) {
    Elf64_Nhdr note;
    memcpy(&note, at, sizeof note);
    at += sizeof note + round_up(note.n_namesz, 4);
    if (note.n_type == AMDGPU_METADATA) read_amd_metadata(at, kernel, out);
    at += round_up(note.n_descsz, 4);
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
    if (strncmp(member, ELFMAG, SELFMAG)) {
      read_ptx(member, kernel, &found);
    } else {
      read_elf(member, kernel, &found);
    }
  }
  return found;
}

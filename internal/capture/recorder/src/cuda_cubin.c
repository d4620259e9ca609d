// Reads a cubin's kernels, their parameters and its variables. The driver tells the parameters only
// from CUDA 12.4 on, and never lists the variables.
#define _GNU_SOURCE
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_parts.h"

typedef struct {
    const char *bytes;
    size_t size;
    Elf64_Ehdr header;
} image;

// A section that does not lie within the image comes back empty.
static Elf64_Shdr section_at(const image *in, size_t index) {
    Elf64_Shdr section = {0};
    size_t at = in->header.e_shoff + index * sizeof section;
    if (index < in->header.e_shnum && at < in->size && sizeof section <= in->size - at) memcpy(&section, in->bytes + at, sizeof section);
    if (section.sh_offset > in->size || section.sh_size > in->size - section.sh_offset) section.sh_offset = section.sh_size = 0;
    return section;
}

static const char *text_at(const image *in, size_t table, size_t offset) {
    Elf64_Shdr strings = section_at(in, table);
    const char *start = in->bytes + strings.sh_offset;
    return offset < strings.sh_size && memchr(start + offset, 0, strings.sh_size - offset) ? start + offset : "";
}

static const char *section_name(const image *in, size_t index) { return text_at(in, in->header.e_shstrndx, section_at(in, index).sh_name); }

static unsigned half_word(const unsigned char *at) { return at[0] | (unsigned)at[1] << 8; }

// read_params reads a kernel's attributes, each of which has a format, a kind and perhaps a length.
static bool read_params(cuda_entry *entry, const unsigned char *at, size_t size) {
    enum { SIZED = 4, PARAM = 0x17, LARGE_PARAM = 0x45 }; // the last is for kernels that take over 4 KiB
    for (size_t length; size >= 4; at += 4 + length, size -= 4 + length) {
        length = at[0] == SIZED ? half_word(at + 2) : 0;
        if (length > size - 4) return false;
        if (length < 12 || (at[1] != PARAM && at[1] != LARGE_PARAM)) continue;
        unsigned index = half_word(at + 8);
        cuda_param param = {half_word(at + 10), at[1] == PARAM ? half_word(at + 14) >> 2 : half_word(at + 12)};
        if (index >= entry->param_count) {
            cuda_param *longer = realloc(entry->params, (index + 1) * sizeof param);
            if (!longer) return false;
            memset(longer + entry->param_count, 0, (index + 1 - entry->param_count) * sizeof param);
            entry->params = longer;
            entry->param_count = index + 1;
        }
        entry->params[index] = param;
        if (param.offset + param.size > entry->param_bytes) entry->param_bytes = param.offset + param.size;
    }
    return true;
}

static void read_entry(cuda_cubin *cubin, const image *in, Elf64_Shdr attributes, const char *name) {
    cuda_entry entry = {.name = strdup(name)};
    if (entry.name && read_params(&entry, (const unsigned char *)in->bytes + attributes.sh_offset, attributes.sh_size)) {
        cubin->entries[cubin->entry_count++] = entry;
        return;
    }
    free(entry.name);
    free(entry.params);
}

static void read_variables(cuda_cubin *cubin, const image *in, Elf64_Shdr symbols) {
    size_t count = symbols.sh_size / sizeof(Elf64_Sym);
    cubin->variables = calloc(count, sizeof *cubin->variables);
    for (size_t i = 0; cubin->variables && i < count; i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, in->bytes + symbols.sh_offset + i * sizeof symbol, sizeof symbol);
        const char *name = text_at(in, symbols.sh_link, symbol.st_name), *section = section_name(in, symbol.st_shndx);
        bool constant = strcmp(section, ".nv.constant3") == 0;
        bool global = strcmp(section, ".nv.global") == 0 || strcmp(section, ".nv.global.init") == 0;
        bool literal = name[0] == '$' || strncmp(name, "__unnamed_", 10) == 0;
        if (symbol.st_size == 0 || !(constant || global) || literal) continue;
        cuda_variable variable = {strdup(name), constant};
        if (variable.name) cubin->variables[cubin->variable_count++] = variable;
    }
}

void cuda_read_cubin(cuda_cubin *cubin, const char *bytes, size_t size) {
    static const char prefix[] = ".nv.info.";
    image in = {.bytes = bytes, .size = size};
    if (size < sizeof in.header || memcmp(bytes, ELFMAG, SELFMAG) != 0) return;
    memcpy(&in.header, bytes, sizeof in.header);
    cubin->entries = calloc(in.header.e_shnum, sizeof *cubin->entries);
    for (size_t i = 0; cubin->entries && i < in.header.e_shnum; i++) {
        Elf64_Shdr section = section_at(&in, i);
        const char *name = section_name(&in, i);
        if (section.sh_type == SHT_SYMTAB && !cubin->variables) read_variables(cubin, &in, section);
        if (strncmp(name, prefix, strlen(prefix)) == 0) read_entry(cubin, &in, section, name + strlen(prefix));
    }
}

const cuda_entry *cuda_find_entry(const cuda_cubin *cubin, const char *name) {
    for (size_t i = 0; i < cubin->entry_count; i++)
        if (strcmp(cubin->entries[i].name, name) == 0) return &cubin->entries[i];
    return NULL;
}

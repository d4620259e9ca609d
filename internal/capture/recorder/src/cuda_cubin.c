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

// is_relocated reports whether the loader writes an address into a variable.
static bool is_relocated(const image *in, const Elf64_Sym *symbol) {
    for (size_t i = 0; i < in->header.e_shnum; i++) {
        Elf64_Shdr table = section_at(in, i);
        if ((table.sh_type != SHT_REL && table.sh_type != SHT_RELA) || table.sh_info != symbol->st_shndx) continue;
        size_t step = table.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        for (size_t at = 0; at + step <= table.sh_size; at += step) {
            Elf64_Addr offset;
            memcpy(&offset, in->bytes + table.sh_offset + at, sizeof offset);
            if (offset - symbol->st_value < symbol->st_size) return true;
        }
    }
    return false;
}

// Literals never change. A table of functions, or any other variable that the loader gives an
// address, is left to the loader of the replay.
static void read_variable(cuda_cubin *cubin, const image *in, const Elf64_Sym *symbol, const char *name) {
    const char *place = section_name(in, symbol->st_shndx);
    bool constant = strcmp(place, ".nv.constant3") == 0, initialised = constant || strcmp(place, ".nv.global.init") == 0;
    bool literal = name[0] == '$' || strncmp(name, "__unnamed_", 10) == 0;
    if (symbol->st_size == 0 || literal || (initialised ? is_relocated(in, symbol) : strcmp(place, ".nv.global") != 0)) return;
    Elf64_Shdr section = section_at(in, symbol->st_shndx);
    if (initialised && (symbol->st_value > section.sh_size || symbol->st_size > section.sh_size - symbol->st_value)) return;
    cuda_variable variable = {.name = strdup(name), .size = symbol->st_size, .constant = constant};
    if (initialised && (variable.initial = malloc(variable.size))) memcpy(variable.initial, in->bytes + section.sh_offset + symbol->st_value, variable.size);
    if (variable.name && (variable.initial || !initialised)) {
        cubin->variables[cubin->variable_count++] = variable;
        return;
    }
    free(variable.name);
    free(variable.initial);
}

static void read_variables(cuda_cubin *cubin, const image *in, Elf64_Shdr symbols) {
    size_t count = symbols.sh_size / sizeof(Elf64_Sym);
    cubin->variables = calloc(count, sizeof *cubin->variables);
    for (size_t i = 0; cubin->variables && i < count; i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, in->bytes + symbols.sh_offset + i * sizeof symbol, sizeof symbol);
        read_variable(cubin, in, &symbol, text_at(in, symbols.sh_link, symbol.st_name));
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

// Redirects the calls that one loaded library makes to another, by rewriting its table of imported
// functions. LD_PRELOAD would do the same, but to every process, and programs built with a sanitizer
// refuse to start under it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda_parts.h"

typedef struct library {
    struct library *next;
    ElfW(Addr) base, dynamic;
    ElfW(Addr) sealed_start, sealed_end; // what the loader makes read-only once it has filled it in
    char name[];
} library;

typedef struct {
    unsigned long long *loads;
    library *libraries;
} listing;

static int list_library(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    listing *list = data;
    if (!list->libraries && __atomic_exchange_n(list->loads, info->dlpi_adds, __ATOMIC_RELAXED) == info->dlpi_adds) return 1;
    library *l = calloc(1, sizeof *l + strlen(info->dlpi_name) + 1);
    if (!l) return 1;
    strcpy(l->name, info->dlpi_name);
    l->base = info->dlpi_addr;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type == PT_DYNAMIC) l->dynamic = l->base + segment->p_vaddr;
        if (segment->p_type != PT_GNU_RELRO) continue;
        l->sealed_start = l->base + segment->p_vaddr;
        l->sealed_end = l->sealed_start + segment->p_memsz;
    }
    l->next = list->libraries;
    list->libraries = l;
    return 0;
}

static ElfW(Addr) dynamic_value(const library *l, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = (const void *)l->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

// The loader adds the base to a table's address, unless the library is read-only.
static const void *dynamic_table(const library *l, ElfW(Sxword) tag) {
    ElfW(Addr) address = dynamic_value(l, tag);
    return (const void *)(address < l->base ? l->base + address : address);
}

static void rewrite(const library *l, ElfW(Addr) slot, void *function) {
    ElfW(Addr) page_size = (ElfW(Addr))getpagesize(), page = slot & -page_size;
    bool sealed = page >= (l->sealed_start & -page_size) && page < (l->sealed_end & -page_size);
    if (*(void **)slot == function || (sealed && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)) return;
    __atomic_store_n((void **)slot, function, __ATOMIC_RELEASE);
    if (sealed) mprotect((void *)page, page_size, PROT_READ);
}

static void redirect_in(const library *l, void *handle, cuda_import *imports, size_t count) {
    if (dynamic_value(l, DT_PLTREL) != DT_RELA) return;
    const ElfW(Rela) *calls = dynamic_table(l, DT_JMPREL);
    const ElfW(Sym) *symbols = dynamic_table(l, DT_SYMTAB);
    const char *names = dynamic_table(l, DT_STRTAB);
    for (size_t i = 0, total = dynamic_value(l, DT_PLTRELSZ) / sizeof *calls; i < total; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(calls[i].r_info)];
        if (symbol->st_shndx != SHN_UNDEF) continue;
        for (cuda_import *import = imports; import < imports + count; import++) {
            if (strcmp(names + symbol->st_name, import->name) != 0) continue;
            // A caller of another copy of the function is left alone.
            void *original = dlsym(handle, import->name);
            if (!import->original) import->original = original;
            if (original && original == import->original) rewrite(l, l->base + calls[i].r_offset, import->replacement);
        }
    }
}

void cuda_redirect(cuda_import *imports, size_t count, unsigned long long *loads) {
    listing list = {.loads = loads};
    dl_iterate_phdr(list_library, &list);
    for (library *l; (l = list.libraries); free(l)) {
        list.libraries = l->next;
        // This waits for a library that is still being loaded, and keeps it from being unloaded.
        void *handle = dlopen(l->name[0] ? l->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *map;
        if (!handle) continue;
        if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == l->base) redirect_in(l, handle, imports, count);
        dlclose(handle);
    }
}

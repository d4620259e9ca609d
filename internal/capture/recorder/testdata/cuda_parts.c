// Tries the CUDA part without a card: it prints what the recorder reads of a cubin, and which range it
// finds for addresses once a stand-in for PyTorch's allocator has given out blocks.
#include <stdio.h>
#include <stdlib.h>

#include "../src/cuda_parts.h"

struct cu_functions cu;

void give_block(void *address, int64_t size); // in the stand-in

// The driver has one allocation.
static const uint64_t START = 1ull << 40, SIZE = 1 << 20;

static int address_range(uint64_t *start, size_t *size, uint64_t address) {
    *start = START;
    *size = SIZE;
    return address - START >= SIZE;
}

static int pointer_attributes(unsigned count, int *which, void **values, uint64_t address) {
    for (unsigned i = 0; i < count; i++)
        if (which[i] == cu_pointer_type) *(unsigned *)values[i] = address - START < SIZE ? 2 : 0;
    return 0;
}

static void show_range(uint64_t offset) {
    cuda_range range;
    if (cuda_find_range(&range, START + offset))
        printf("%d: %d+%d%s\n", (int)offset, (int)(range.start - START), (int)range.size, range.freed ? " freed" : "");
    else
        printf("%d: none\n", (int)offset);
}

static void show_cubin(const char *bytes, size_t size) {
    cuda_cubin cubin = {0};
    cuda_read_cubin(&cubin, bytes, size);
    for (const cuda_entry *e = cubin.entries; e < cubin.entries + cubin.entry_count; e++) {
        printf("kernel %s", e->name);
        for (unsigned i = 0; i < e->param_count; i++) printf(" %u+%u", e->params[i].offset, e->params[i].size);
        printf("\n");
    }
    for (const cuda_variable *v = cubin.variables; v < cubin.variables + cubin.variable_count; v++)
        if (v->name[0] != '_') // as those of CUDA's headers do
            printf("%s %s %zu %d\n", v->constant ? "constant" : "variable", v->name, v->size, v->initial ? v->initial[0] : 0);
}

int main(void) {
    static char bytes[1 << 20];
    size_t size = fread(bytes, 1, sizeof bytes, stdin);
    show_cubin(bytes, size);
    for (size_t cut = 0; cut < size; cut += 61) cuda_read_cubin(&(cuda_cubin){0}, bytes, cut);

    cu.address_range = address_range;
    cu.pointer_attributes = pointer_attributes;
    show_range(100);
    show_range(SIZE);
    show_range(SIZE + 1);
    cuda_follow_allocators();
    give_block((void *)START, 1024);
    give_block((void *)(START + 1024), 512);
    give_block((void *)START, -1024);
    show_range(100);
    show_range(1024);
    show_range(1536);
    give_block((void *)(START + 512), 512);
    show_range(600);
    cuda_memory_released(START, 0);
    show_range(700);
}

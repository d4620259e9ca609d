// What an address points into. The driver knows its own allocations. PyTorch carves its tensors out
// of larger ones, so its allocator is followed too: a whole segment would be many times the data, and
// would pass for more than the kernel touches in a cold rotation.
#define _GNU_SOURCE
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "cuda_parts.h"

// No allocation lies below the first of these, so most numbers need no call to the driver.
#define LOWEST_ADDRESS (1ull << 32)
#define HIGHEST_ADDRESS (1ull << 57)

// The blocks that PyTorch has given out. One that is freed stays until its memory is used again,
// since a graph may still run on it.
static void *blocks;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Ranges that overlap are equal.
static int compare_ranges(const void *left, const void *right) {
    const cuda_range *a = left, *b = right;
    return (a->start >= b->start + b->size) - (b->start >= a->start + a->size);
}

static cuda_range *block_within(uint64_t start, uint64_t size) {
    cuda_range **node = tfind(&(cuda_range){.start = start, .size = size}, &blocks, compare_ranges);
    return node ? *node : NULL;
}

static void forget_blocks(uint64_t start, uint64_t size) {
    for (cuda_range *block; (block = block_within(start, size)); free(block)) tdelete(block, &blocks, compare_ranges);
}

static void add_block(uint64_t start, uint64_t size) {
    forget_blocks(start, size);
    cuda_range *block = malloc(sizeof *block);
    if (!block) return;
    // PyTorch rounds a size up to 512 bytes, and does not split up to 1 MiB off a block that is larger than that.
    *block = (cuda_range){.start = start, .size = size, .slack = size > 1 << 20 ? 1 << 20 : 511};
    if (!tsearch(block, &blocks, compare_ranges)) free(block);
}

// PyTorch's allocator tells its profiler of each block, with a negative size when that is freed.
// The device is a c10::Device, whose first byte is its kind.
typedef void torch_report(void *address, int64_t size, size_t allocated, size_t reserved, uint16_t device);
static torch_report on_torch_block;
static cuda_import torch_import = {.name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", .replacement = (void *)on_torch_block};

static void on_torch_block(void *address, int64_t size, size_t allocated, size_t reserved, uint16_t device) {
    enum { TORCH_CUDA = 1 };
    if ((device & 0xff) == TORCH_CUDA) {
        pthread_mutex_lock(&lock);
        cuda_range *freed = size < 0 ? block_within((uintptr_t)address, 1) : NULL;
        if (freed) freed->freed = true;
        if (size > 0) add_block((uintptr_t)address, (uint64_t)size);
        pthread_mutex_unlock(&lock);
    }
    ((torch_report *)torch_import.original)(address, size, allocated, reserved, device);
}

void cuda_follow_allocators(void) {
    static unsigned long long loads;
    if (!torch_import.original) cuda_redirect(&torch_import, 1, &loads);
}

void cuda_memory_released(uint64_t start, uint64_t size) {
    if (!torch_import.original || (size == 0 && cu.address_range(&start, &size, start) != 0)) return;
    pthread_mutex_lock(&lock);
    forget_blocks(start, size);
    pthread_mutex_unlock(&lock);
}

// join_mappings extends a range over its neighbours in one reservation of virtual memory, which
// a program uses as one array.
static void join_mappings(cuda_range *range, uint64_t reserved_start, uint64_t reserved_size) {
    uint64_t end = range->start + range->size, start, size;
    while (range->start > reserved_start && cu.address_range(&start, &size, range->start - 1) == 0 && start < range->start) range->start = start;
    while (end < reserved_start + reserved_size && cu.address_range(&start, &size, end) == 0 && start + size > end) end = start + size;
    range->size = end - range->start;
}

static bool find_around(cuda_range *found, uint64_t address) {
    unsigned type = 0, managed = 0;
    uint64_t reserved_start = 0, reserved_size = 0;
    cu_handle pool = NULL;
    int which[] = {cu_pointer_type, cu_pointer_managed, cu_pointer_range_start, cu_pointer_range_size, cu_pointer_pool};
    void *values[] = {&type, &managed, &reserved_start, &reserved_size, &pool};
    if (cu.pointer_attributes(sizeof which / sizeof *which, which, values, address) != 0 || type == 0) return false;
    *found = (cuda_range){.start = reserved_start, .size = reserved_size, .on_host = type == cu_host_memory && !managed, .managed = managed};
    if (found->on_host) return true;
    if (cu.address_range(&found->start, &found->size, address) != 0) return false;

    pthread_mutex_lock(&lock);
    const cuda_range *block = block_within(address, 1);
    bool carved = block_within(found->start, found->size);
    if (!block && carved) block = block_within(address - 1, 1);
    if (block) {
        found->start = block->start;
        found->size = block->size;
        found->slack = block->slack;
    }
    found->freed = block ? block->freed : carved;
    pthread_mutex_unlock(&lock);
    if (!carved && !pool) join_mappings(found, reserved_start, reserved_size);
    return true;
}

bool cuda_find_range(cuda_range *found, uint64_t address) {
    if (address < LOWEST_ADDRESS || address >= HIGHEST_ADDRESS) return false;
    return find_around(found, address) || find_around(found, address - 1);
}

// What a launch works on: its arguments, its module's variables, and the memory that they point to.
// Any aligned 8 bytes that hold an address in an allocation are taken for a pointer.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_parts.h"

enum {
    // Pointers are followed out of a variable of up to this size, and looked for in so much of an array.
    SEARCHED_BYTES = 64 << 10,
    // An array with this many numbers that could be addresses, and are not, holds only numbers.
    SEARCHED_NUMBERS = 64,
    // Of a pool that is over the limit, this share of the limit is kept after each pointer.
    WINDOWS_IN_LIMIT = 32,
    MOST_WINDOWS = 16,
    ALIGNMENT = 512, // of a replay's arrays
};

typedef struct {
    const cuda_variable *declared;
    cuda_range range;
    bool recorded; // one that stays as it was loaded is not, and libraries' modules have hundreds
} variable;

struct cuda_data {
    km_recording *r;
    const cuda_launch *launch;
    char *arguments;
    variable *variables;
    size_t variable_count;
    cuda_range windows[MOST_WINDOWS];
    int window_count;
    // These may explain a replay that fails.
    bool holds_pointers, takes_texture, takes_host_memory;
};

char *cuda_copy_arguments(const cuda_launch *launch) {
    const cuda_entry *entry = launch->function.entry;
    const char *packed = NULL;
    size_t packed_size = 0;
    for (void **extra = launch->extra; extra && extra[0]; extra += 2) {
        if ((uintptr_t)extra[0] == cu_extra_buffer) packed = extra[1];
        if ((uintptr_t)extra[0] == cu_extra_size && extra[1]) packed_size = *(const size_t *)extra[1];
    }
    char *bytes = entry && (launch->params || packed || entry->param_count == 0) ? calloc(1, entry->param_bytes + 1) : NULL;
    if (bytes && packed) memcpy(bytes, packed, packed_size < entry->param_bytes ? packed_size : entry->param_bytes);
    for (unsigned i = 0; bytes && !packed && i < entry->param_count; i++)
        if (launch->params[i]) memcpy(bytes + entry->params[i].offset, launch->params[i], entry->params[i].size);
    return bytes;
}

static bool read_memory(void *data, uint64_t address, void *to, uint64_t size) {
    // A copy to pageable memory has ended when the call returns.
    return cu.copy_to_host(to, address, size, ((cuda_data *)data)->launch->stream) == 0;
}

static const char *truth(bool value) { return value ? "true" : "false"; }

static uint64_t word_at(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static bool contains(const cuda_range *range, uint64_t address) { return address - range->start < range->size; }

static variable *variable_at(const cuda_data *d, uint64_t address) {
    for (variable *v = d->variables; v < d->variables + d->variable_count; v++)
        if (contains(&v->range, address)) return v;
    return NULL;
}

// Pools. JAX and others take most of the card in one allocation, and nothing tells where an array ends.
// A window after each pointer is kept in its place, and the replay shows whether that was enough.

static void add_window(cuda_data *d, const cuda_range *pool, uint64_t address) {
    uint64_t start = address - (address - pool->start) % ALIGNMENT, end = start + (km_limit() / WINDOWS_IN_LIMIT / ALIGNMENT + 1) * ALIGNMENT;
    if (end > pool->start + pool->size) end = pool->start + pool->size;
    for (int i = d->window_count - 1; i >= 0; i--) {
        cuda_range *other = &d->windows[i];
        if (other->start > end || other->start + other->size < start) continue;
        if (other->start + other->size > end) end = other->start + other->size;
        if (other->start < start) start = other->start;
        *other = d->windows[--d->window_count];
    }
    if (d->window_count < MOST_WINDOWS) d->windows[d->window_count++] = (cuda_range){.start = start, .size = end - start, .slack = end - start, .managed = pool->managed};
}

// An allocation that is only pointed to at its start is more likely one large array.
static void find_windows(cuda_data *d) {
    bool is_pool = false;
    for (size_t at = 0; at + 8 <= d->launch->function.entry->param_bytes; at += 8) {
        uint64_t word = word_at(d->arguments + at);
        cuda_range range;
        if (!cuda_find_range(&range, word) || range.size <= km_limit() || range.on_host || range.freed || !contains(&range, word)) continue;
        add_window(d, &range, word);
        is_pool |= word > range.start;
    }
    if (!is_pool) d->window_count = 0;
}

// Pointers.

static bool find_target(const cuda_data *d, cuda_range *target, uint64_t address) {
    const variable *v = variable_at(d, address);
    const cuda_range *known = v ? &v->range : NULL;
    for (int i = 0; i < d->window_count; i++)
        if (contains(&d->windows[i], address)) known = &d->windows[i];
    if (known) *target = *known;
    return known || cuda_find_range(target, address);
}

static int add_memory(cuda_data *d, const cuda_range *range) {
    char members[96];
    snprintf(members, sizeof members, "\"address\":%" PRIu64 ",\"slack\":%" PRIu64 ",\"managed\":%s", range->start, range->slack, truth(range->managed));
    return km_memory(d->r, range->start, range->size, members);
}

// describe_pointers adds those among the bytes of a value. A struct's padding and unused fields may
// hold stale addresses, so in a struct only live memory on the device counts.
static void describe_pointers(cuda_data *d, const char *bytes, size_t size) {
    bool alone = size == 8;
    km_json(d->r, "\"pointers\":[");
    for (size_t at = 0; at + 8 <= size; at += 8) {
        uint64_t word = word_at(bytes + at);
        cuda_range target;
        d->takes_texture |= cuda_is_texture(word);
        if (!find_target(d, &target, word) || (target.freed && !alone && !d->launch->in_graph)) continue;
        if (target.on_host) {
            if (alone) {
                km_fail(d->r, "it takes a pointer to the host's memory, and would have another time with that on the device");
                cuda_watches_host(d->launch->function.kernel);
            }
            d->takes_host_memory = true;
            continue;
        }
        km_json(d->r, "{\"at\":%zu,\"memory\":%d,\"offset\":%" PRIu64 ",", at, add_memory(d, &target), word - target.start);
        if (at + CUDA_TENSOR_MAP_SIZE <= size) cuda_describe_tensor_map(d->r, bytes + at);
        km_json(d->r, "},");
    }
    km_json(d->r, "],");
}

// read_and_search also looks for pointers that an array holds, which no replay would move.
static bool read_and_search(void *data, uint64_t address, void *to, uint64_t size) {
    cuda_data *d = data;
    if (!read_memory(d, address, to, size)) return false;
    if (size <= SEARCHED_BYTES && variable_at(d, address)) return true;
    int tried = 0;
    for (uint64_t at = 0; at + 8 <= size && at < SEARCHED_BYTES && tried < SEARCHED_NUMBERS && !d->holds_pointers; at += 8) {
        uint64_t word = word_at((const char *)to + at);
        cuda_range range;
        if (word >> 32 == 0 || word >> 48 != 0) continue;
        tried++;
        d->holds_pointers = cuda_find_range(&range, word) && !range.freed;
    }
    return true;
}

static void describe_params(cuda_data *d) {
    const cuda_entry *entry = d->launch->function.entry;
    km_json(d->r, "\"params\":[");
    for (const cuda_param *p = entry->params; p < entry->params + entry->param_count; p++) {
        km_json(d->r, "{");
        km_json_bytes(d->r, "bytes", d->arguments + p->offset, p->size);
        describe_pointers(d, d->arguments + p->offset, p->size);
        km_json(d->r, "},");
    }
    km_json(d->r, "],");
}

// Variables.

static void find_variables(cuda_data *d) {
    const cuda_function *f = &d->launch->function;
    for (const cuda_variable *declared = f->cubin->variables; declared < f->cubin->variables + f->cubin->variable_count; declared++) {
        variable v = {.declared = declared};
        if (cu.module_variable(&v.range.start, &v.range.size, f->module, declared->name) == 0 && v.range.size == declared->size)
            d->variables[d->variable_count++] = v;
    }
}

static bool is_initial(const cuda_variable *declared, const char *bytes) {
    return declared->initial ? memcmp(bytes, declared->initial, declared->size) == 0 : bytes[0] == 0 && memcmp(bytes, bytes + 1, declared->size - 1) == 0;
}

static bool read_initial(void *data, uint64_t address, void *to, uint64_t size) {
    const char *initial = variable_at(data, address)->declared->initial;
    if (initial)
        memcpy(to, initial, size);
    else
        memset(to, 0, size);
    return true;
}

// describe_variables adds those that are no longer as they were loaded.
static void describe_variables(cuda_data *d, bool before) {
    for (variable *v = d->variables; v < d->variables + d->variable_count; v++) {
        if (v->recorded || (v->declared->constant && !before)) continue;
        char *bytes = malloc(v->range.size);
        if (!bytes || !read_memory(d, v->range.start, bytes, v->range.size)) {
            km_fail(d->r, "its variable %s could not be read", v->declared->name);
        } else if (!is_initial(v->declared, bytes)) {
            v->recorded = true;
            km_json(d->r, "{\"memory\":%d,\"constant\":%s,", add_memory(d, &v->range), truth(v->declared->constant));
            km_json_text(d->r, "symbol", v->declared->name);
            if (before && v->range.size <= SEARCHED_BYTES) describe_pointers(d, bytes, v->range.size);
            km_json(d->r, "},");
        }
        free(bytes);
    }
}

// Saving.

cuda_data *cuda_save_before(km_recording *r, const cuda_launch *launch) {
    cuda_data *d = malloc(sizeof *d);
    if (d) *d = (cuda_data){r, launch, cuda_copy_arguments(launch), .variables = calloc(launch->function.cubin->variable_count + 1, sizeof(variable))};
    if (!d || !d->arguments || !d->variables) {
        km_fail(r, "its arguments could not be read");
        cuda_free_data(d);
        return NULL;
    }
    find_variables(d);
    find_windows(d);
    describe_params(d);
    km_json(r, "\"variables\":["); // which cuda_save_after ends
    describe_variables(d, true);
    if (km_save_before(r, read_and_search, d)) return d;
    cuda_free_data(d);
    return NULL;
}

void cuda_save_after(cuda_data *d) {
    describe_variables(d, false);
    km_json(d->r, "],\"holds_pointers\":%s,\"takes_texture\":%s,\"takes_host_memory\":%s,\"in_pool\":%s,", truth(d->holds_pointers), truth(d->takes_texture),
            truth(d->takes_host_memory), truth(d->window_count > 0));
    if (km_save_before(d->r, read_initial, d)) km_save_after(d->r, read_memory, d);
}

void cuda_free_data(cuda_data *d) {
    if (!d) return;
    free(d->arguments);
    free(d->variables);
    free(d);
}

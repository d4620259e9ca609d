// Records one launch: its arguments, its module's variables, and the memory that they point to, before
// and after. Any aligned 8 bytes that hold an address in an allocation are taken for a pointer.
#define _GNU_SOURCE
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cuda_parts.h"

enum {
    // A kernel may be waiting for the host, or for a launch that is still to come, so no wait is endless.
    // One that runs out shortens the later ones.
    FIRST_PATIENCE_MS = 8000,
    LEAST_PATIENCE_MS = 125,
    OTHER_STREAMS_MS = 1000,
    OTHER_THREADS_SECONDS = 1,
    POLL_MICROSECONDS = 20,
    // Pointers are followed out of a variable of up to this size, and looked for in so much of an array.
    SEARCHED_BYTES = 64 << 10,
    // Numbers that are near an address are rare, so after this many an array holds only numbers.
    SEARCHED_NUMBERS = 64,
};

// The lock is held for the whole of a recording, and guards all below it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool recording;
// During a stream capture, waiting for the device would break the program's graph.
static int captures;
static int patience_ms = FIRST_PATIENCE_MS;
static bool other_streams_stay_busy;

static struct {
    km_recording *r;
    cuda_launch launch;
    cuda_range *variables; // one for each of the cubin's; empty if the driver does not know it
    bool holds_pointers, takes_texture, takes_host_memory;
} now;

int cuda_count_captures(int change) {
    if (change == 0) return __atomic_load_n(&captures, __ATOMIC_RELAXED);
    pthread_mutex_lock(&lock);
    int count = captures + change > 0 ? captures + change : 0;
    __atomic_store_n(&captures, count, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
    return count;
}

void cuda_wait_for_recording(void) {
    if (!__atomic_load_n(&recording, __ATOMIC_RELAXED)) return;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += OTHER_THREADS_SECONDS;
    if (pthread_mutex_timedlock(&lock, &deadline) == 0) pthread_mutex_unlock(&lock);
}

km_shape cuda_shape(const unsigned grid[3], const unsigned block[3], unsigned shared) {
    km_shape shape = {.shared = shared};
    for (int i = 0; i < 3; i++) {
        shape.threads[i] = (uint64_t)grid[i] * block[i];
        shape.block[i] = block[i];
    }
    return shape;
}

// Waiting.

static int64_t milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static int poll_for(int (*query)(cu_handle), cu_handle what, int limit_ms) {
    int result;
    for (int64_t start = milliseconds(); (result = query(what)) == cu_not_ready && milliseconds() - start < limit_ms;) usleep(POLL_MICROSECONDS);
    return result;
}

static bool wait_for_stream(const char *whom) {
    int result = poll_for(cu.stream_query, now.launch.stream, patience_ms);
    if (result == cu_not_ready) {
        km_fail(now.r, "%s had not ended after %g s, and may wait for another kernel or for the host", whom, patience_ms / 1e3);
        if (patience_ms > LEAST_PATIENCE_MS) patience_ms /= 4;
    } else if (result != 0) {
        km_fail(now.r, "%s failed, with CUDA's error %d", whom, result);
    }
    return result == 0;
}

// Work on another stream could change the memory, and pass for this launch's.
static void wait_for_other_streams(void) {
    cu_handle event;
    if (other_streams_stay_busy || !cu.context_record || cu.event_create(&event, cu_event_untimed) != 0) return;
    if (cu.context_record(now.launch.context, event) == 0) other_streams_stay_busy = poll_for(cu.event_query, event, OTHER_STREAMS_MS) == cu_not_ready;
    cu.event_destroy(event);
}

// Memory.

static bool read_memory(void *unused, uint64_t address, void *to, uint64_t size) {
    (void)unused;
    // A copy to pageable memory has ended when the call returns.
    return cu.copy_to_host(to, address, size, now.launch.stream) == 0;
}

static uint64_t word_at(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static bool is_variable(uint64_t address) {
    for (size_t i = 0; i < now.launch.function.cubin->variable_count; i++)
        if (now.variables[i].start == address) return true;
    return false;
}

// read_and_search also looks for pointers that an array holds, which no replay would move.
static bool read_and_search(void *unused, uint64_t address, void *to, uint64_t size) {
    if (!read_memory(unused, address, to, size)) return false;
    if (size <= SEARCHED_BYTES && is_variable(address)) return true;
    int tried = 0;
    for (uint64_t at = 0; at + 8 <= size && at < SEARCHED_BYTES && tried < SEARCHED_NUMBERS && !now.holds_pointers; at += 8) {
        uint64_t word = word_at((const char *)to + at);
        cuda_range range;
        if (word >> 32 == 0 || word >> 48 != 0) continue;
        tried++;
        now.holds_pointers = cuda_find_range(&range, word) && !range.freed;
    }
    return true;
}

static int add_memory(const cuda_range *range) {
    char members[64];
    snprintf(members, sizeof members, "\"address\":%" PRIu64 ",\"managed\":%s", range->start, range->managed ? "true" : "false");
    return km_memory(now.r, range->start, range->size, members);
}

static bool find_target(cuda_range *target, uint64_t address) {
    for (size_t i = 0; i < now.launch.function.cubin->variable_count; i++) {
        *target = now.variables[i];
        if (address - target->start < target->size) return true;
    }
    return cuda_find_range(target, address);
}

// describe_pointers adds those among the bytes of a value. A struct's padding and unused fields may
// hold stale addresses, so in a struct only live memory on the device counts.
static void describe_pointers(const char *bytes, size_t size) {
    bool alone = size == 8;
    km_json(now.r, "\"pointers\":[");
    for (size_t at = 0; at + 8 <= size; at += 8) {
        uint64_t word = word_at(bytes + at);
        cuda_range target;
        now.takes_texture |= cuda_is_texture(word);
        if (!find_target(&target, word) || (target.freed && !alone && !now.launch.in_graph)) continue;
        if (target.on_host) {
            if (alone) km_fail(now.r, "it takes a pointer to the host's memory, and would have another time with that on the device");
            now.takes_host_memory = true;
            continue;
        }
        km_json(now.r, "{\"at\":%zu,\"memory\":%d,\"offset\":%" PRIu64 ",", at, add_memory(&target), word - target.start);
        if (at + CUDA_TENSOR_MAP_SIZE <= size) cuda_describe_tensor_map(now.r, bytes + at);
        km_json(now.r, "},");
    }
    km_json(now.r, "],");
}

// The description.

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

static void describe_params(void) {
    const cuda_entry *entry = now.launch.function.entry;
    char *bytes = cuda_copy_arguments(&now.launch);
    if (!bytes) km_fail(now.r, "its arguments could not be read");
    km_json(now.r, "\"params\":[");
    for (const cuda_param *p = entry->params; bytes && p < entry->params + entry->param_count; p++) {
        km_json(now.r, "{");
        km_json_bytes(now.r, "bytes", bytes + p->offset, p->size);
        describe_pointers(bytes + p->offset, p->size);
        km_json(now.r, "},");
    }
    km_json(now.r, "],");
    free(bytes);
}

static void describe_variables(void) {
    static char bytes[SEARCHED_BYTES];
    const cuda_cubin *cubin = now.launch.function.cubin;
    km_json(now.r, "\"variables\":[");
    for (size_t i = 0; i < cubin->variable_count; i++) {
        const cuda_range *range = &now.variables[i];
        if (range->size == 0) continue;
        km_json(now.r, "{\"memory\":%d,\"constant\":%s,", add_memory(range), cubin->variables[i].constant ? "true" : "false");
        km_json_text(now.r, "name", cubin->variables[i].name);
        if (range->size >= 8 && range->size <= sizeof bytes && read_memory(NULL, range->start, bytes, range->size)) describe_pointers(bytes, range->size);
        km_json(now.r, "},");
    }
    km_json(now.r, "],");
}

static void describe_shape(const char *key, const unsigned sizes[3]) { km_json(now.r, "\"%s\":[%u,%u,%u],", key, sizes[0], sizes[1], sizes[2]); }

static void describe_flag(const char *key, bool value) { km_json(now.r, "\"%s\":%s,", key, value ? "true" : "false"); }

static void describe_launch(void) {
    const cuda_launch *l = &now.launch;
    char model[256] = "";
    int device;
    if (cu.context_device(&device) == 0) cu.device_name(model, sizeof model - 1, device);
    km_json_text(now.r, "device", model);
    describe_shape("grid", l->grid);
    describe_shape("block", l->block);
    if (l->cluster[0] * l->cluster[1] * l->cluster[2] > 1) describe_shape("cluster", l->cluster);
    describe_flag("cooperative", l->cooperative);
    describe_flag("in_graph", l->in_graph);
    km_json(now.r, "\"shared\":%u,\"code\":{\"binary\":%" PRIu64 "},", l->shared, l->function.cubin->digest);
}

static bool save_before(void) {
    const cuda_function *f = &now.launch.function;
    if (!wait_for_stream(now.launch.in_graph ? "its graph" : "the work before it")) return false;
    wait_for_other_streams();
    now.variables = calloc(f->cubin->variable_count + 1, sizeof *now.variables);
    if (!now.variables) {
        km_fail(now.r, "the host ran out of memory");
        return false;
    }
    for (size_t i = 0; i < f->cubin->variable_count; i++) {
        cuda_range *range = &now.variables[i];
        if (cu.module_variable(&range->start, &range->size, f->module, f->cubin->variables[i].name) != 0) *range = (cuda_range){0};
    }
    describe_launch();
    describe_params();
    describe_variables();
    bool saved = km_save_before(now.r, read_and_search, NULL);
    describe_flag("holds_pointers", now.holds_pointers);
    describe_flag("takes_texture", now.takes_texture);
    describe_flag("takes_host_memory", now.takes_host_memory);
    free(now.variables);
    return saved;
}

static void end_recording(void) {
    if (now.r) km_end(now.r);
    __atomic_store_n(&recording, false, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
}

km_recording *cuda_record_before(const cuda_launch *launch) {
    if (!launch->function.entry) {
        km_refuse(launch->function.kernel, "CUPTI did not show its code");
        return NULL;
    }
    pthread_mutex_lock(&lock);
    __atomic_store_n(&recording, true, __ATOMIC_RELAXED);
    memset(&now, 0, sizeof now);
    now.launch = *launch;
    if (captures > 0) {
        km_refuse(launch->function.kernel, "it ran while a graph was being captured, which waiting for it would have broken");
    } else if ((now.r = km_begin(launch->function.kernel)) && save_before()) {
        return now.r;
    }
    end_recording();
    return NULL;
}

void cuda_record_after(km_recording *r, bool launched) {
    if (!launched) km_fail(r, "the driver refused to launch it");
    if (launched && wait_for_stream("it")) km_save_after(r, read_memory, NULL);
    end_recording();
    cuda_flush_times(); // so that even a crash leaves the recording its time
}

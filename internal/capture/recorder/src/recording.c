// One recorded launch: its memory, its description, and the room for it within the size limit.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

// A thread waits this long for another's recording, which may in turn be waiting for its launch.
enum { PATIENCE_SECONDS = 10 };

typedef struct {
    uint64_t handle, size;
    char *members;
    bool changed;
    bool blank; // it is all one value, after the launch
} allocation;

struct km_recording {
    km_kernel *kernel;
    unsigned number;
    bool failed;
    double began;
    uint64_t bytes; // taken from the limit
    allocation *memory;
    int count, saved; // saved is how many have their "before"
    char *json;
    size_t length;
};

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static uint64_t *used; // of the limit, by all processes

km_recording *km_begin(km_kernel *kernel) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    if (pthread_mutex_timedlock(&one_at_a_time, &deadline) != 0) {
        km_refuse(kernel, "another thread's launch was being recorded at the time");
        return NULL;
    }
    km_recording *r = calloc(1, sizeof *r);
    if (!r) {
        pthread_mutex_unlock(&one_at_a_time);
        return NULL;
    }
    pthread_mutex_lock(&km_lock);
    *r = (km_recording){.kernel = kernel, .number = km_next_number(kernel), .began = km_seconds()};
    pthread_mutex_unlock(&km_lock);
    if (!used) used = km_map(sizeof *used, "used");
    if (!used || !r->number || !km_make_folder("%s/%u", kernel->folder, r->number)) km_fail(r, "its files could not be made: %s", strerror(errno));
    km_json(r, "{");
    return r;
}

unsigned km_number(const km_recording *r) { return r->number; }

bool km_good(const km_recording *r) { return !r->failed; }

void km_fail(km_recording *r, const char *format, ...) {
    if (r->failed) return;
    r->failed = true;
    char cause[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    km_refuse(r->kernel, "%s", cause);
}

// grow makes an array of the recording's longer.
static void *grow(km_recording *r, void *array, size_t size) {
    void *grown = r->failed ? NULL : realloc(array, size);
    if (!grown) km_fail(r, "the host ran out of memory");
    return grown;
}

int km_memory(km_recording *r, uint64_t handle, uint64_t size, const char *members) {
    for (int i = 0; i < r->count; i++)
        if (r->memory[i].handle == handle) return i;
    allocation *memory = grow(r, r->memory, (size_t)(r->count + 1) * sizeof *memory);
    if (!memory) return 0;
    r->memory = memory;
    r->memory[r->count] = (allocation){.handle = handle, .size = size, .members = members ? strdup(members) : NULL};
    return r->count++;
}

// The size limit.

static void drop(km_kernel *k, int index) {
    km_remove_folder("%s/%u", k->folder, k->kept[index].number);
    __atomic_sub_fetch(used, k->kept[index].bytes, __ATOMIC_RELAXED);
    k->kept_count--;
    memmove(&k->kept[index], &k->kept[index + 1], (size_t)(k->kept_count - index) * sizeof k->kept[0]);
}

// A kernel's first recording goes later than the others, since in a loop only that one may change memory.
static void drop_spare(km_kernel *k) {
    int spare = k->kept_count > 2;
    drop(k, spare + 1 < k->kept_count && km_is_short(k, spare + 1) && !km_is_short(k, spare) ? spare + 1 : spare);
}

// least_important returns the kernel with the least time, among those with so many recordings.
static km_kernel *least_important(int recordings, const km_kernel *but) {
    km_kernel *least = NULL;
    for (km_kernel *k = km_kernels; k; k = k->next)
        if (k != but && k->kept_count >= recordings && (!least || k->statistics->finished.ns < least->statistics->finished.ns)) least = k;
    return least;
}

// make_room drops a recording that is worth less than one of this kernel, if there is one.
static bool make_room(km_kernel *kernel) {
    km_kernel *k = least_important(1, kernel), *spare = least_important(2, NULL);
    if (!spare && kernel->outgrown && kernel->kept_count > 0) spare = kernel;
    bool unlisted = k && km_rank(k) >= km_settings.top;
    if (spare && !unlisted) {
        drop_spare(spare);
        return true;
    }
    if (!unlisted && (!k || kernel->kept_count > 0 || k->statistics->finished.ns >= kernel->statistics->finished.ns)) return false;
    drop_spare(k);
    const char cause[] = "its data made way for other kernels' within -limit: raise that, or choose it with -kernel";
    km_write(cause, strlen(cause), "%s/refused", k->folder);
    return true;
}

static bool reserve(km_recording *r, uint64_t bytes) {
    if (r->failed) return false;
    if (r->bytes + bytes > km_settings.limit) {
        km_fail(r, "its data takes %.3g MB or more, which is over -limit", (double)(r->bytes + bytes) / 1e6);
        return false;
    }
    r->bytes += bytes;
    __atomic_add_fetch(used, bytes, __ATOMIC_RELAXED);
    bool fits;
    pthread_mutex_lock(&km_lock);
    while (!(fits = __atomic_load_n(used, __ATOMIC_RELAXED) <= km_settings.limit) && make_room(r->kernel)) continue;
    pthread_mutex_unlock(&km_lock);
    if (!fits) km_fail(r, "other kernels' data left no room for its %.3g MB within -limit: raise that, or choose it with -kernel", (double)r->bytes / 1e6);
    return fits;
}

// Memory.

static bool differs_from_before(const km_recording *r, int index, const char *bytes) {
    int file = km_open(O_RDONLY, "%s/%u/%d.before", r->kernel->folder, r->number, index);
    static char piece[1 << 16]; // one_at_a_time guards it
    uint64_t same = 0, size = r->memory[index].size;
    for (ssize_t n; (n = read(file, piece, sizeof piece)) > 0 && same + (uint64_t)n <= size && memcmp(piece, bytes + same, (size_t)n) == 0;) same += (uint64_t)n;
    if (file >= 0) close(file);
    return same != size;
}

static void save(km_recording *r, int index, bool after, km_reader *reader, void *context) {
    allocation *a = &r->memory[index];
    // Unlike malloc's, this memory is sure to go back to the system.
    char *bytes = mmap(NULL, a->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) {
        km_fail(r, "the host had no memory for a copy of %.3g MB", (double)a->size / 1e6);
        return;
    }
    if (!reader(context, a->handle, bytes, a->size)) km_fail(r, "its memory could not be read %s the launch", after ? "after" : "before");
    a->changed = after && !r->failed && differs_from_before(r, index, bytes);
    a->blank = after && !r->failed && a->size > 8 && memcmp(bytes, bytes + 8, a->size - 8) == 0;
    bool keep = after ? a->changed && reserve(r, a->size) : !r->failed;
    if (keep && !km_write(bytes, a->size, "%s/%u/%d.%s", r->kernel->folder, r->number, index, after ? "after" : "before"))
        km_fail(r, "its data could not be written: %s", strerror(errno));
    munmap(bytes, a->size);
}

bool km_save_before(km_recording *r, km_reader *reader, void *context) {
    uint64_t bytes = 0;
    for (int i = r->saved; i < r->count; i++) bytes += r->memory[i].size;
    reserve(r, bytes);
    while (r->saved < r->count && !r->failed) save(r, r->saved++, false, reader, context);
    return !r->failed;
}

bool km_save_after(km_recording *r, km_reader *reader, void *context) {
    for (int i = 0; i < r->count && !r->failed; i++) save(r, i, true, reader, context);
    return !r->failed;
}

// The description.

// extend returns room for so many more characters, or NULL.
static char *extend(km_recording *r, size_t length) {
    char *json = grow(r, r->json, r->length + length + 1);
    if (!json) return NULL;
    r->json = json;
    r->length += length;
    return json + r->length - length;
}

void km_json(km_recording *r, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    char *end = extend(r, length);
    if (end) vsnprintf(end, length + 1, format, again);
    va_end(again);
    va_end(args);
}

// Commas are escaped, so that each one in the text is punctuation.
void km_json_text(km_recording *r, const char *key, const char *text) {
    km_json(r, "\"%s\":\"", key);
    for (const unsigned char *c = (const unsigned char *)text; c && *c; c++) km_json(r, *c < ' ' || strchr("\"\\,", *c) ? "\\u%04x" : "%c", *c);
    km_json(r, "\",");
}

// Bytes are in base 64, as Go has them.
void km_json_bytes(km_recording *r, const char *key, const void *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    km_json(r, "\"%s\":\"", key);
    char *out = extend(r, (size + 2) / 3 * 4);
    for (size_t at = 0; out && at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++) group = group << 8 | (at + i < size ? ((const unsigned char *)bytes)[at + i] : 0);
        for (size_t i = 0; i < 4; i++) *out++ = at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=';
    }
    km_json(r, "\",");
}

static void write_description(km_recording *r) {
    km_json(r, "\"memory\":[");
    for (const allocation *a = r->memory; a < r->memory + r->count; a++)
        km_json(r, "{\"size\":%" PRIu64 ",\"changed\":%s,%s},", a->size, a->changed ? "true" : "false", a->members ? a->members : "");
    km_json(r, "]}");
    if (r->failed) return;
    for (char *c = r->json; *c; c++)
        if (c[0] == ',' && (c[1] == ']' || c[1] == '}')) c[0] = ' ';
    if (!km_write(r->json, r->length, "%s/%u/launch.json", r->kernel->folder, r->number)) km_fail(r, "it could not be written: %s", strerror(errno));
}

// is_blank reports whether much of a recording is one value, as in a warm-up on zeros.
static bool is_blank(const km_recording *r) {
    uint64_t blank = 0, all = 0;
    for (const allocation *a = r->memory; a < r->memory + r->count; a++) {
        all += a->size;
        blank += a->blank ? a->size : 0;
    }
    return blank > all / 4;
}

void km_end(km_recording *r) {
    km_kernel *k = r->kernel;
    write_description(r);
    pthread_mutex_lock(&km_lock);
    if (is_blank(r)) km_record_soon(k);
    if (k->kept_count > 0) km_spent(km_seconds() - r->began);
    if (r->failed) {
        km_remove_folder("%s/%u", k->folder, r->number);
        if (used) __atomic_sub_fetch(used, r->bytes, __ATOMIC_RELAXED);
    } else {
        if (k->kept_count == KM_KEPT) drop_spare(k);
        k->kept[k->kept_count].number = r->number;
        k->kept[k->kept_count++].bytes = r->bytes;
    }
    pthread_mutex_unlock(&km_lock);
    for (int i = 0; i < r->count; i++) free(r->memory[i].members);
    free(r->memory);
    free(r->json);
    free(r);
    pthread_mutex_unlock(&one_at_a_time);
}

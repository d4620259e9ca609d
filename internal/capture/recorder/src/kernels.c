// Each kernel's statistics, and the choice of the launches to record.
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"

// A kernel is recorded again once its launches' threads, summed, have grown by this factor. So a
// large launch is likelier to be taken than a small one, and a million alike cost eleven recordings.
#define GROWTH 4
// The first launch is often a warm-up, and one with blank data verifies little.
#define EARLY_GROWTH 2
// A refusal costs little, and its cause may pass.
#define GROWTH_AFTER_REFUSAL 1.25
// Recording kernels once more may take this many seconds, and this share of the time beyond.
#define FREE_SECONDS 2
#define SHARE_OF_TIME 0.2

enum { BUCKETS = 1024, NOISE_NS = 5000, MOST_TRIES = 32 };

pthread_mutex_t km_lock = PTHREAD_MUTEX_INITIALIZER;
km_kernel *km_kernels;

static km_kernel *buckets[BUCKETS];
static double first_launch, spent;

static km_kernel *new_kernel(const char *identity, const char *name) {
    km_kernel *k = calloc(1, sizeof *k);
    if (k && km_make_kernel_folder(k->folder) && (k->identity = strdup(identity)) &&
        (k->statistics = km_map(sizeof *k->statistics, "%s/statistics", k->folder))) {
        k->wanted = km_is_wanted(name);
        km_write(identity, strlen(identity), "%s/name", k->folder);
        return k;
    }
    if (k) free(k->identity);
    free(k);
    return NULL;
}

km_kernel *km_find_kernel(const char *api, const char *name, uint64_t code) {
    char *identity;
    if (asprintf(&identity, "%s\n%" PRIu64 "\n%s", api, code, name) < 0) return NULL;
    km_kernel **bucket = &buckets[km_digest(0, identity, strlen(identity)) % BUCKETS];
    pthread_mutex_lock(&km_lock);
    km_kernel *k = *bucket;
    while (k && strcmp(k->identity, identity) != 0) k = k->next_in_bucket;
    if (!k && (k = new_kernel(identity, name))) {
        k->next_in_bucket = *bucket;
        k->next = km_kernels;
        km_kernels = *bucket = k;
    }
    pthread_mutex_unlock(&km_lock);
    free(identity);
    return k;
}

int km_rank(const km_kernel *kernel) {
    int rank = 0;
    for (const km_kernel *k = km_kernels; k; k = k->next) rank += k->wanted && k->statistics->finished.ns > kernel->statistics->finished.ns;
    return rank;
}

void km_spent(double seconds) { spent += seconds; }

bool km_is_short(const km_kernel *k, int kept) {
    const struct km_statistics *s = k->statistics;
    uint64_t ns = s->recorded_ns[k->kept[kept].number];
    return ns > 0 && 3 * (ns + NOISE_NS) < s->finished.ns / s->finished.launches;
}

// In a loop that cycles through launches of one shape, steady growth may meet the short ones every time.
static bool misses_the_long_ones(const km_kernel *k) {
    for (int i = 0; i < k->kept_count; i++)
        if (!km_is_short(k, i)) return false;
    return k->kept_count > 0 && !k->was_refused && k->recordings < MOST_TRIES;
}

static bool has_time_for(const km_kernel *k) {
    return km_rank(k) < 2 * km_settings.top && (k->kept_count == 0 || spent < FREE_SECONDS + SHARE_OF_TIME * (km_seconds() - first_launch));
}

static bool worth_recording(km_kernel *k) {
    if (!k->wanted) return false;
    if (k->latest_threads < k->squares / k->threads / 2) return false; // most threads are in much larger launches
    if (k->threads < k->due) return misses_the_long_ones(k) && has_time_for(k);
    if (k->latest_threads > 2 * k->largest_threads) return true;       // its time so far tells little
    if (has_time_for(k)) return true;
    k->due = 2 * k->threads;
    return false;
}

static double threads_of(const km_shape *shape) { return (double)shape->threads[0] * (double)shape->threads[1] * (double)shape->threads[2]; }

bool km_launching(km_kernel *k, const km_shape *shape) {
    double threads = threads_of(shape);
    pthread_mutex_lock(&km_lock);
    if (first_launch == 0) first_launch = km_seconds();
    k->statistics->started++;
    k->latest_threads = threads;
    k->threads += threads;
    k->squares += threads * threads;
    bool record = threads > 0 && worth_recording(k);
    pthread_mutex_unlock(&km_lock);
    return record;
}

bool km_was_launched(km_kernel *k) {
    pthread_mutex_lock(&km_lock);
    bool launched = k->statistics->started > 0;
    pthread_mutex_unlock(&km_lock);
    return launched;
}

void km_not_launched(km_kernel *k, const km_shape *shape) {
    double threads = threads_of(shape);
    pthread_mutex_lock(&km_lock);
    k->statistics->started--;
    k->threads -= threads;
    k->squares -= threads * threads;
    if (k->due > GROWTH * k->threads) k->due = GROWTH * k->threads;
    pthread_mutex_unlock(&km_lock);
}

unsigned km_next_number(km_kernel *k) {
    if (k->recordings + 1 == KM_RECORDINGS) return 0;
    k->due = (k->recordings == 0 ? EARLY_GROWTH : GROWTH) * k->threads;
    k->outgrown = k->latest_threads > 2 * k->largest_threads;
    if (k->latest_threads > k->largest_threads) k->largest_threads = k->latest_threads;
    return ++k->recordings;
}

void km_record_soon(km_kernel *k) { k->due = EARLY_GROWTH * k->threads; }

void km_refuse(km_kernel *k, const char *format, ...) {
    char cause[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    km_write(cause, strlen(cause), "%s/refused", k->folder);
    pthread_mutex_lock(&km_lock);
    k->was_refused = true;
    if (k->due < GROWTH_AFTER_REFUSAL * k->threads) k->due = GROWTH_AFTER_REFUSAL * k->threads;
    pthread_mutex_unlock(&km_lock);
}

static void add(km_total *total, uint64_t ns) {
    total->launches++;
    total->ns += ns;
}

static int time_bucket(uint64_t ns) {
    if (ns < 8) return (int)ns;
    int power = 63 - __builtin_clzll(ns);
    return 8 * power + (int)(ns >> (power - 3) & 7);
}

void km_finished(km_kernel *k, const km_shape *shape, uint64_t ns, unsigned recording) {
    struct km_statistics *s = k->statistics;
    pthread_mutex_lock(&km_lock);
    add(&s->finished, ns);
    add(&s->times[time_bucket(ns)], ns);
    for (int i = 0; i < KM_SHAPES; i++) {
        if (s->shapes[i].total.launches == 0) s->shapes[i].shape = *shape;
        if (memcmp(&s->shapes[i].shape, shape, sizeof *shape) == 0) {
            add(&s->shapes[i].total, ns);
            break;
        }
    }
    if (recording > 0 && recording < KM_RECORDINGS) s->recorded_ns[recording] = ns;
    pthread_mutex_unlock(&km_lock);
}

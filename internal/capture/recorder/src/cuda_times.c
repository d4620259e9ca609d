// Each kernel's time on the device, from CUPTI's activity records. Nothing waits for a launch that is
// not being recorded, and each buffer of records is summed up and freed as it comes back.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda_parts.h"

enum {
    BUFFER_BYTES = 1 << 20,
    // A program that crashes, or ends by _exit, loses the times of about this long.
    FLUSH_MICROSECONDS = 50 * 1000,
    // Far more launches than the buffers and the device's queues hold.
    EXPECTED_LAUNCHES = 1 << 17,
    CACHED_NAMES = 1024,
};

// A record names its kernel, but several modules may have one of that name, as Triton's do.
// So each launch leaves word here, under the number that its record will have.
static struct expected_launch {
    uint32_t correlation, recording;
    km_kernel *kernel;
} expected[EXPECTED_LAUNCHES];
static bool any_expected, any_record;
static pthread_mutex_t expected_lock = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t timed_process; // 0 once it has stopped
static int holds;

void cuda_expect_time(uint32_t correlation, km_kernel *kernel, unsigned recording) {
    pthread_mutex_lock(&expected_lock);
    expected[correlation % EXPECTED_LAUNCHES] = (struct expected_launch){correlation, recording, kernel};
    any_expected = true;
    pthread_mutex_unlock(&expected_lock);
}

// A name_cache spares a graph's kernels the search by name. CUPTI has one copy of each name.
typedef struct {
    const char *name;
    km_kernel *kernel;
} name_cache;

static void add_time(const cupti_kernel *record, name_cache names[CACHED_NAMES]) {
    pthread_mutex_lock(&expected_lock);
    struct expected_launch launch = expected[record->correlation % EXPECTED_LAUNCHES];
    any_record = true;
    pthread_mutex_unlock(&expected_lock);
    if (launch.correlation != record->correlation || !launch.kernel) {
        if (!record->name) return;
        name_cache *cached = &names[(uintptr_t)record->name / 16 % CACHED_NAMES];
        if (cached->name != record->name) *cached = (name_cache){record->name, cuda_kernel_named(record->name)};
        launch = (struct expected_launch){.kernel = cached->kernel};
    }
    km_shape shape = cuda_shape((const unsigned *)record->grid, (const unsigned *)record->block, (unsigned)record->shared);
    if (launch.kernel) km_finished(launch.kernel, &shape, record->end - record->start, launch.recording);
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void read_buffer(cu_handle context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)size;
    name_cache names[CACHED_NAMES] = {0};
    for (cupti_kernel *record = NULL; valid > 0 && cupti.next_record(buffer, valid, &record) == 0;) {
        // A kernel that had not ended when the buffer was forced back has no times.
        if (record->kind == cupti_kernel_activity && record->start != 0 && record->end >= record->start) add_time(record, names);
    }
    free(buffer);
    size_t dropped = 0;
    if (cupti.dropped_records(context, stream, &dropped) == 0 && dropped > 0) km_note("CUPTI dropped the times of some launches, so the shares are not exact");
}

// flush reports whether the times are still being taken.
static bool flush(void) {
    pthread_mutex_lock(&flush_lock);
    bool on = timed_process != 0;
    if (on && holds == 0) cupti.flush(0);
    pthread_mutex_unlock(&flush_lock);
    return on;
}

void cuda_flush_times(void) { flush(); }

void cuda_hold_times(bool hold) {
    pthread_mutex_lock(&flush_lock);
    holds += hold ? 1 : -1;
    pthread_mutex_unlock(&flush_lock);
}

static void *flush_now_and_then(void *unused) {
    do usleep(FLUSH_MICROSECONDS);
    while (flush());
    return unused;
}

int cuda_start_times(void) {
    int result = cupti.register_buffers(lend_buffer, read_buffer);
    if (result == 0) result = cupti.enable_activity(cupti_kernel_activity);
    if (result != 0) return result;
    timed_process = getpid();

    // The program's signals must go to its own threads.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, flush_now_and_then, NULL) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return 0;
}

void cuda_stop_times(void) {
    if (timed_process != getpid()) return; // a forked child has no CUDA, and perhaps a lock that is held
    pthread_mutex_lock(&flush_lock);
    timed_process = 0;
    cupti.flush(cupti_flush_forced);
    pthread_mutex_unlock(&flush_lock);
    if (any_expected && !any_record) km_note("CUPTI gave no times: the kernels had not ended when the program did, or it takes CUPTI's records itself");
}

// Records one launch, with the device at rest before and after it, and never at the cost of a program
// that hangs or a graph that breaks.
#define _GNU_SOURCE
#include <inttypes.h>
#include <pthread.h>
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
    GATE_MS = 20,
    GATE_KERNELS = 8,
    POLL_MICROSECONDS = 20,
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
    cuda_data *data;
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

// Timers hold a stream with a kernel that spins until the host has queued more, as XLA's and nvbench's do.
// They complain if that takes long, so a launch behind such a gate gets only a short wait.
static km_kernel *gate_kernels[GATE_KERNELS];
static unsigned gate_count;
static __thread struct {
    bool maybe_shut;
    cu_handle stream;
} gate;

static bool is_gate(const km_kernel *kernel) {
    for (int i = 0; i < GATE_KERNELS; i++)
        if (__atomic_load_n(&gate_kernels[i], __ATOMIC_RELAXED) == kernel) return true;
    return false;
}

void cuda_watches_host(km_kernel *kernel) {
    if (!is_gate(kernel)) __atomic_store_n(&gate_kernels[gate_count++ % GATE_KERNELS], kernel, __ATOMIC_RELAXED);
}

void cuda_pass_launch(const cuda_launch *launch) {
    if (is_gate(launch->function.kernel)) {
        gate.maybe_shut = true;
        gate.stream = launch->stream;
    }
    cuda_wait_for_recording();
}

static bool is_behind_gate(void) {
    if (!gate.maybe_shut || gate.stream != now.launch.stream) return false;
    return gate.maybe_shut = poll_for(cu.stream_query, now.launch.stream, GATE_MS) == cu_not_ready;
}

// Work on another stream could change the memory, and pass for this launch's.
static void wait_for_other_streams(void) {
    cu_handle event;
    if (other_streams_stay_busy || !cu.context_record || cu.event_create(&event, cu_event_untimed) != 0) return;
    if (cu.context_record(now.launch.context, event) == 0) other_streams_stay_busy = poll_for(cu.event_query, event, OTHER_STREAMS_MS) == cu_not_ready;
    cu.event_destroy(event);
}

// Recording.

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
    if (!wait_for_stream(now.launch.in_graph ? "its graph" : "the work before it")) return false;
    wait_for_other_streams();
    describe_launch();
    now.data = cuda_save_before(now.r, &now.launch);
    return now.data;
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
    } else if (is_behind_gate()) {
        km_refuse(launch->function.kernel, "it was queued behind a kernel that seems to wait for the host");
    } else if ((now.r = km_begin(launch->function.kernel)) && save_before()) {
        return now.r;
    }
    end_recording();
    return NULL;
}

void cuda_record_after(km_recording *r, bool launched) {
    if (!launched) km_fail(r, "the driver refused to launch it");
    if (launched && wait_for_stream("it")) cuda_save_after(now.data);
    cuda_free_data(now.data);
    end_recording();
    cuda_flush_times(); // so that even a crash leaves the recording its time
}

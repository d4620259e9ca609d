// Launches' times. Every queue is made with profiling on, which is hidden from a program that did
// not ask for it. Events are read once they have ended, so nothing waits for them.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "opencl.h"

// Profiling, unseen.

static handle made_queue(handle queue, bool hides_profiling, const uint64_t *properties, size_t count) {
    object *o = opencl_remember(queue, QUEUE);
    if (o && (o->hides_profiling = hides_profiling) && properties) memcpy(o->own_properties, properties, o->size = count * sizeof *properties);
    return queue;
}

static handle create_queue(handle context, handle device, uint64_t flags, cl_int *status) {
    return made_queue(cl.CreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, status), !(flags & CL_QUEUE_PROFILING_ENABLE), NULL, 0);
}

static handle create_queue_with_properties(handle context, handle device, const uint64_t *properties, cl_int *status) {
    enum { ROOM = sizeof((object *)0)->own_properties / sizeof(uint64_t) };
    uint64_t changed[ROOM + 2] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE}, flags = 0;
    size_t count = 0, end = 2;
    for (; properties && properties[count] && count + 2 < ROOM; count += 2) {
        if (properties[count] == CL_QUEUE_PROPERTIES) {
            changed[1] |= flags = properties[count + 1];
        } else {
            changed[end++] = properties[count];
            changed[end++] = properties[count + 1];
        }
    }
    bool change = !(flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) && !(properties && properties[count]);
    return made_queue(cl.CreateCommandQueueWithProperties(context, device, change ? changed : properties, status), change, properties, count + 1);
}

static const object *hiding_queue(handle queue) {
    const object *o = opencl_find(queue, QUEUE);
    return o && o->hides_profiling ? o : NULL;
}

static cl_int get_queue_info(handle queue, cl_uint name, size_t size, void *value, size_t *size_out) {
    const object *o = hiding_queue(queue);
    if (o && name == CL_QUEUE_PROPERTIES_ARRAY) {
        if (value && size < o->size) return CL_INVALID_VALUE;
        if (value) memcpy(value, o->own_properties, o->size);
        if (size_out) *size_out = o->size;
        return CL_SUCCESS;
    }
    cl_int status = cl.GetCommandQueueInfo(queue, name, size, value, size_out);
    if (o && name == CL_QUEUE_PROPERTIES && value && status == CL_SUCCESS) *(uint64_t *)value &= ~(uint64_t)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

static cl_int get_profiling_info(handle event, cl_uint name, size_t size, void *value, size_t *size_out) {
    handle queue = NULL;
    if (event) cl.GetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    return hiding_queue(queue) ? CL_PROFILING_INFO_NOT_AVAILABLE : cl.GetEventProfilingInfo(event, name, size, value, size_out);
}

// Launches that have not been seen to end.

typedef struct pending {
    struct pending *next;
    handle event;
    km_kernel *kernel;
    km_shape shape;
    unsigned recording;
} pending;

// Queues mostly get a line each, so that a slow one does not hold up the others' events.
enum { LINES = 13, COLLECT_EVERY = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, collecting = PTHREAD_MUTEX_INITIALIZER;
static struct {
    pending *first, *last;
} lines[LINES];
static unsigned launches;
static pid_t owner;

// The runtime is called without the lock, since it may call the program back, and that the layer.
static bool collect_first(int line) {
    pending *p = __atomic_load_n(&lines[line].first, __ATOMIC_ACQUIRE);
    cl_int state;
    if (!p || (cl.GetEventInfo(p->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) == CL_SUCCESS && state > CL_COMPLETE)) return false;
    pthread_mutex_lock(&lock);
    lines[line].first = p->next;
    pthread_mutex_unlock(&lock);
    uint64_t start, end;
    if (cl.GetEventProfilingInfo(p->event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) == CL_SUCCESS &&
        cl.GetEventProfilingInfo(p->event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL) == CL_SUCCESS && end >= start)
        km_finished(p->kernel, &p->shape, end - start, p->recording);
    cl.ReleaseEvent(p->event);
    free(p);
    return true;
}

void opencl_collect_times(void) {
    if (pthread_mutex_trylock(&collecting) != 0) return;
    for (int line = 0; line < LINES; line++)
        while (collect_first(line)) continue;
    pthread_mutex_unlock(&collecting);
}

static void collect_at_exit(void) {
    if (getpid() == owner) opencl_collect_times(); // a forked child has only copies of the events
}

// Exit handlers run last first, so this one comes before those of a runtime that has already launched.
static void arrange_last_collection(void) {
    owner = getpid();
    atexit(collect_at_exit);
}

void opencl_time(handle queue, handle event, km_kernel *kernel, const km_shape *shape, unsigned recording) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, arrange_last_collection);
    pending *p = malloc(sizeof *p);
    if (!p) {
        cl.ReleaseEvent(event);
        return;
    }
    *p = (pending){NULL, event, kernel, *shape, recording};
    int line = (int)((uintptr_t)queue % LINES);
    pthread_mutex_lock(&lock);
    __atomic_store_n(lines[line].first ? &lines[line].last->next : &lines[line].first, p, __ATOMIC_RELEASE);
    lines[line].last = p;
    bool due = ++launches % COLLECT_EVERY == 0;
    pthread_mutex_unlock(&lock);
    if (due) opencl_collect_times();
}

// Times are also collected whenever the program has waited, so that a crash loses few.

static cl_int collected(cl_int status) {
    opencl_collect_times();
    return status;
}

static cl_int finish(handle queue) { return collected(cl.Finish(queue)); }
static cl_int wait_for_events(cl_uint count, const handle *events) { return collected(cl.WaitForEvents(count, events)); }
static cl_int release_queue(handle queue) { return collected(cl.ReleaseCommandQueue(queue)); }

static cl_int read_buffer(handle queue, handle buffer, cl_uint blocking, size_t offset, size_t size, void *to, cl_uint waits, const handle *wait_for,
                          handle *event) {
    return collected(cl.EnqueueReadBuffer(queue, buffer, blocking, offset, size, to, waits, wait_for, event));
}

static void *map_buffer(handle queue, handle buffer, cl_uint blocking, uint64_t flags, size_t offset, size_t size, cl_uint waits, const handle *wait_for,
                        handle *event, cl_int *status) {
    void *mapped = cl.EnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, waits, wait_for, event, status);
    opencl_collect_times();
    return mapped;
}

// Callbacks.

typedef struct {
    event_callback *function;
    void *data;
} callback;

static _Thread_local int callback_depth;

bool opencl_in_callback(void) { return callback_depth > 0; }

static void call_back(handle event, cl_int state, void *data) {
    callback c = *(callback *)data;
    free(data);
    callback_depth++;
    c.function(event, state, c.data);
    callback_depth--;
}

static cl_int set_event_callback(handle event, cl_int state, event_callback *function, void *data) {
    callback *c = function ? malloc(sizeof *c) : NULL;
    if (!c) return cl.SetEventCallback(event, state, function, data);
    *c = (callback){function, data};
    cl_int status = cl.SetEventCallback(event, state, call_back, c);
    if (status != CL_SUCCESS) free(c);
    return status;
}

void opencl_watch_queues(opencl_functions *layer) {
    layer->CreateCommandQueue = create_queue;
    layer->CreateCommandQueueWithProperties = create_queue_with_properties;
    layer->GetCommandQueueInfo = get_queue_info;
    layer->GetEventProfilingInfo = get_profiling_info;
    layer->Finish = finish;
    layer->WaitForEvents = wait_for_events;
    layer->ReleaseCommandQueue = release_queue;
    layer->EnqueueReadBuffer = read_buffer;
    layer->EnqueueMapBuffer = map_buffer;
    layer->SetEventCallback = set_event_callback;
}

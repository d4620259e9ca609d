// Launches, and the recording of one. The layer makes no call that it expects to fail, since the
// runtime would report that to the program's own error callback.
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "opencl.h"

// How long to wait for the work before a launch. Where that may itself be waiting for the
// program, as on a user event, a long wait would be a deadlock.
enum { PATIENCE_MS = 600 * 1000, SHORT_PATIENCE_MS = 250 };

typedef struct {
    handle queue, kernel;
    cl_uint dims;
    const size_t *offset, *threads, *block;
    cl_uint waits;
    const handle *wait_for;
    bool is_task;
} launch;

// ask returns a number of up to 64 bits, or 0.
static uint64_t ask(cl_int(*query) QUERY, handle h, cl_uint name, size_t size) {
    uint64_t wide = 0;
    uint32_t narrow = 0;
    query(h, name, size, size == sizeof narrow ? (void *)&narrow : (void *)&wide, NULL);
    return wide | narrow;
}

#define ASK(query, h, name, type) ((type)(uintptr_t)ask(cl.query, h, name, sizeof(type)))

// Reading memory.

// image_sizes returns how many an image has. An array's layers come last.
static int image_sizes(handle image, size_t sizes[3]) {
    int dims = 0;
    sizes[0] = sizes[1] = sizes[2] = 1;
    for (cl_uint name = CL_IMAGE_WIDTH; name <= CL_IMAGE_ARRAY_SIZE && dims < 3; name++) {
        size_t size = ASK(GetImageInfo, image, name, size_t);
        if (size > 0) sizes[dims++] = size;
    }
    return dims;
}

static bool read_memory(void *queue, uint64_t id, void *to, uint64_t size) {
    handle memory = (handle)(uintptr_t)id;
    if (opencl_find(memory, SVM)) return cl.EnqueueSVMMemcpy(queue, true, to, memory, size, 0, NULL, NULL) == CL_SUCCESS;
    bool is_image = ASK(GetMemObjectInfo, memory, CL_MEM_TYPE, cl_uint) != CL_MEM_OBJECT_BUFFER;
    size_t origin[3] = {0}, sizes[3];
    if (is_image) image_sizes(memory, sizes);
    if (!(ASK(GetMemObjectInfo, memory, CL_MEM_FLAGS, uint64_t) & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)))
        return (is_image ? cl.EnqueueReadImage(queue, memory, true, origin, sizes, 0, 0, to, 0, NULL, NULL)
                         : cl.EnqueueReadBuffer(queue, memory, true, 0, size, to, 0, NULL, NULL)) == CL_SUCCESS;

    handle readable = cl.CreateBuffer(ASK(GetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, handle), CL_MEM_READ_WRITE, size, NULL, NULL), copied;
    if (!readable) return false;
    cl_int status = is_image ? cl.EnqueueCopyImageToBuffer(queue, memory, readable, origin, sizes, 0, 0, NULL, &copied)
                             : cl.EnqueueCopyBuffer(queue, memory, readable, 0, 0, size, 0, NULL, &copied);
    if (status == CL_SUCCESS) {
        status = cl.EnqueueReadBuffer(queue, readable, true, 0, size, to, 1, &copied, NULL);
        cl.ReleaseEvent(copied);
    }
    cl.ReleaseMemObject(readable);
    return status == CL_SUCCESS;
}

// Describing arguments.

// handle_in returns an argument's value if that is a live object of some kind.
static handle handle_in(const argument *a, object_kind kind) {
    handle h = NULL;
    if (a->kind == BYTES && a->size == sizeof h) memcpy(&h, a->bytes, sizeof h);
    return opencl_find(h, kind) ? h : NULL;
}

typedef struct {
    handle whole;
    size_t offset, size;
} region;

static region region_of(handle buffer) {
    handle parent = ASK(GetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT, handle);
    return (region){parent ? parent : buffer, ASK(GetMemObjectInfo, buffer, CL_MEM_OFFSET, size_t), ASK(GetMemObjectInfo, buffer, CL_MEM_SIZE, size_t)};
}

static void describe_pointer(km_recording *r, handle allocation, size_t size, const char *members, size_t offset, size_t reach) {
    int memory = km_memory(r, (uintptr_t)allocation, size, members);
    km_json(r, "\"pointers\":[{\"memory\":%d,\"offset\":%zu,\"size\":%zu}],", memory, offset, reach);
}

// A sub-buffer counts as an allocation of its own, unless another argument overlaps it.
static void describe_buffer(km_recording *r, const object *kernel, handle buffer) {
    region own = region_of(buffer);
    for (cl_uint i = 0; i < kernel->argument_count && own.whole != buffer; i++) {
        handle h = handle_in(&kernel->arguments[i], MEMORY);
        region other = h && h != buffer ? region_of(h) : (region){0};
        if (other.whole == own.whole && other.offset < own.offset + own.size && own.offset < other.offset + other.size) {
            describe_pointer(r, own.whole, region_of(own.whole).size, NULL, own.offset, own.size);
            return;
        }
    }
    describe_pointer(r, buffer, own.size, NULL, 0, 0);
}

static void describe_image(km_recording *r, handle image) {
    size_t sizes[3];
    int dims = image_sizes(image, sizes);
    cl_uint format[2] = {0};
    cl.GetImageInfo(image, CL_IMAGE_FORMAT, sizeof format, format, NULL);
    char members[192];
    snprintf(members, sizeof members, "\"image\":{\"dims\":%d,\"sizes\":[%zu,%zu,%zu],\"order\":%u,\"type\":%u}", dims, sizes[0], sizes[1], sizes[2],
             format[0], format[1]);
    describe_pointer(r, image, sizes[0] * sizes[1] * sizes[2] * ASK(GetImageInfo, image, CL_IMAGE_ELEMENT_SIZE, size_t), members, 0, 0);
}

static void describe_svm(km_recording *r, const argument *a) {
    const char *address;
    memcpy(&address, a->bytes, sizeof address);
    object found;
    if (!address)
        km_json_bytes(r, "bytes", a->bytes, a->size);
    else if (!opencl_find_svm(address, &found))
        km_fail(r, "it takes a pointer to the host's own memory, whose size is not known");
    else if (found.flags & CL_MEM_SVM_ATOMICS)
        km_fail(r, "it shares memory with the host while it runs, so it cannot be replayed alone");
    else
        describe_pointer(r, found.handle, found.size, NULL, (size_t)(address - (const char *)found.handle), 0);
}

static void describe_argument(km_recording *r, const object *kernel, const argument *a) {
    handle memory = handle_in(a, MEMORY), sampler = handle_in(a, SAMPLER);
    cl_uint type = memory ? ASK(GetMemObjectInfo, memory, CL_MEM_TYPE, cl_uint) : 0;
    if (a->kind == UNSET)
        km_fail(r, "its argument %d was set through an extension, such as unified shared memory", (int)(a - kernel->arguments) + 1);
    else if (a->kind == NO_BYTES)
        km_json(r, "\"local\":%zu,", a->size);
    else if (a->kind == SVM_POINTER)
        describe_svm(r, a);
    else if (type == CL_MEM_OBJECT_PIPE)
        km_fail(r, "it takes a pipe, whose packets cannot be copied without taking them from the program");
    else if (type == CL_MEM_OBJECT_BUFFER)
        describe_buffer(r, kernel, memory);
    else if (memory)
        describe_image(r, memory);
    else if (sampler)
        km_json(r, "\"sampler\":{\"normalized\":%u,\"addressing\":%u,\"filter\":%u},", ASK(GetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS, cl_uint),
                ASK(GetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE, cl_uint), ASK(GetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE, cl_uint));
    else
        km_json_bytes(r, "bytes", a->bytes, a->size);
}

// Describing the launch.

static void describe_sizes(km_recording *r, const char *key, const size_t *sizes, cl_uint dims) {
    km_json(r, "\"%s\":[", key);
    for (cl_uint i = 0; sizes && i < dims; i++) km_json(r, "%zu,", sizes[i]);
    km_json(r, "],");
}

static void describe_device(km_recording *r, const char *key, handle queue, cl_uint name) {
    char text[1024] = "";
    cl.GetDeviceInfo(ASK(GetCommandQueueInfo, queue, CL_QUEUE_DEVICE, handle), name, sizeof text - 1, text, NULL);
    km_json_text(r, key, text);
}

static void describe(km_recording *r, const launch *l, const object *kernel) {
    describe_device(r, "device", l->queue, CL_DEVICE_NAME);
    describe_device(r, "driver", l->queue, CL_DRIVER_VERSION);
    describe_sizes(r, "threads", l->threads, l->dims);
    describe_sizes(r, "block", l->block, l->dims);
    describe_sizes(r, "offset", l->offset, l->dims);
    if (kernel->build) {
        km_json(r, "\"code\":{\"sources\":[%s],\"headers\":[%s],", kernel->build->has_binary ? "" : kernel->build->sources, kernel->build->headers);
        km_json_text(r, "options", kernel->build->options);
        km_json_text(r, "folder", kernel->build->folder);
        km_json(r, "},");
    }
    km_json(r, "\"params\":[");
    for (cl_uint i = 0; i < kernel->argument_count; i++) {
        km_json(r, "{");
        describe_argument(r, kernel, &kernel->arguments[i]);
        km_json(r, "},");
    }
    km_json(r, "],");
}

// await_turn reports whether all that a launch depends on has ended.
static bool await_turn(const launch *l) {
    handle marker;
    if (cl.EnqueueMarkerWithWaitList(l->queue, l->waits, l->wait_for, &marker) != CL_SUCCESS) return false;
    cl.Flush(l->queue);
    for (cl_uint i = 0; i < l->waits; i++) {
        handle other = ASK(GetEventInfo, l->wait_for[i], CL_EVENT_COMMAND_QUEUE, handle);
        if (other) cl.Flush(other);
    }
    const struct timespec pause = {.tv_nsec = 250 * 1000};
    cl_int state;
    for (int pauses = 0; (state = ASK(GetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS, cl_int)) > CL_COMPLETE; pauses++) {
        if (pauses / 4 > (opencl_host_may_be_awaited() ? SHORT_PATIENCE_MS : PATIENCE_MS)) break;
        nanosleep(&pause, NULL);
    }
    cl.ReleaseEvent(marker);
    return state == CL_COMPLETE;
}

// begin_recording returns NULL unless the launch's memory has been saved.
static km_recording *begin_recording(const launch *l, const object *kernel) {
    if (opencl_in_callback()) {
        km_refuse(kernel->kernel, "it is launched from an event's callback, which must not wait");
        return NULL;
    }
    km_recording *r = km_begin(kernel->kernel);
    if (!r) return NULL;
    describe(r, l, kernel);
    if (km_good(r) && !await_turn(l)) km_fail(r, "it is queued behind work that waits for the program, as on a user event or a pipe");
    opencl_collect_times(); // which decide whose data makes way
    if (km_save_before(r, read_memory, l->queue)) return r;
    km_end(r);
    return NULL;
}

static km_kernel *identify(object *kernel) {
    if (kernel && !kernel->kernel) {
        char name[4096] = "";
        cl.GetKernelInfo(kernel->handle, CL_KERNEL_FUNCTION_NAME, sizeof name - 1, name, NULL);
        const build *b = kernel->build;
        kernel->kernel = km_find_kernel("opencl", name, b ? km_digest(b->digest, b->options, strlen(b->options)) : 0);
    }
    return kernel ? kernel->kernel : NULL;
}

static km_shape shape_of(const launch *l) {
    km_shape shape = {.threads = {1, 1, 1}};
    for (cl_uint i = 0; i < 3; i++) {
        if (i < l->dims) shape.threads[i] = l->threads[i];
        if (l->block) shape.block[i] = i < l->dims ? l->block[i] : 1;
    }
    return shape;
}

static cl_int pass_on(const launch *l, handle *event) {
    if (l->is_task) return cl.EnqueueTask(l->queue, l->kernel, l->waits, l->wait_for, event);
    return cl.EnqueueNDRangeKernel(l->queue, l->kernel, l->dims, l->offset, l->threads, l->block, l->waits, l->wait_for, event);
}

static cl_int enqueue(const launch *l, handle *event_out) {
    object *kernel = opencl_find(l->kernel, KERNEL);
    if (!l->queue || !l->threads || l->dims < 1 || l->dims > 3 || !identify(kernel)) return pass_on(l, event_out);
    km_shape shape = shape_of(l);
    km_recording *r = km_launching(kernel->kernel, &shape) ? begin_recording(l, kernel) : NULL;

    handle own = NULL, *event = event_out ? event_out : &own;
    cl_int status = pass_on(l, event);
    bool queued = status == CL_SUCCESS && *event;
    unsigned recording = r ? km_number(r) : 0;
    if (r) {
        if (!queued || cl.WaitForEvents(1, event) != CL_SUCCESS) km_fail(r, "its launch failed in the program");
        km_save_after(r, read_memory, l->queue);
        km_end(r);
    }
    if (!queued) km_not_launched(kernel->kernel, &shape);
    if (queued && event_out) cl.RetainEvent(*event);
    if (queued) opencl_time(l->queue, *event, kernel->kernel, &shape, recording);
    if (recording) opencl_collect_times();
    return status;
}

static cl_int enqueue_kernel(handle queue, handle kernel, cl_uint dims, const size_t *offset, const size_t *threads, const size_t *block, cl_uint waits,
                             const handle *wait_for, handle *event) {
    return enqueue(&(launch){queue, kernel, dims, offset, threads, block, waits, wait_for, false}, event);
}

static cl_int enqueue_task(handle queue, handle kernel, cl_uint waits, const handle *wait_for, handle *event) {
    const size_t one = 1;
    return enqueue(&(launch){queue, kernel, 1, NULL, &one, &one, waits, wait_for, true}, event);
}

void opencl_watch_launches(opencl_functions *layer) {
    layer->EnqueueNDRangeKernel = enqueue_kernel;
    layer->EnqueueTask = enqueue_task;
}

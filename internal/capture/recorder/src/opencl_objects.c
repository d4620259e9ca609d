// The program's live objects. OpenCL cannot be asked for a kernel's arguments, nor whether eight
// bytes are a buffer, so the layer follows the calls that make and set them.
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

enum { BUCKETS = 1 << 14 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static object *buckets[BUCKETS];
static int open_user_events;
static bool kernels_may_wait; // for each other or for the host

// place_of needs the lock.
static object **place_of(handle h, object_kind kind) {
    object **place = &buckets[((uintptr_t)h * 0x9E3779B97F4A7C15 >> 32) % BUCKETS];
    while (*place && ((*place)->handle != h || (*place)->kind != kind)) place = &(*place)->next;
    return place;
}

static void forget(object **place) {
    object *o = *place;
    *place = o->next;
    for (cl_uint i = 0; i < o->argument_count; i++) free(o->arguments[i].bytes);
    free(o->arguments);
    free(o);
}

object *opencl_remember(handle h, object_kind kind) {
    object *o = h ? calloc(1, sizeof *o) : NULL;
    if (!o) return NULL;
    pthread_mutex_lock(&lock);
    object **place = place_of(h, kind);
    if (*place) forget(place); // the runtime has used the address again
    *o = (object){.next = *place, .handle = h, .kind = kind, .references = 1};
    *place = o;
    pthread_mutex_unlock(&lock);
    return o;
}

object *opencl_find(handle h, object_kind kind) {
    pthread_mutex_lock(&lock);
    object *o = *place_of(h, kind);
    pthread_mutex_unlock(&lock);
    return o;
}

bool opencl_find_svm(const char *address, object *found) {
    *found = (object){0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < BUCKETS; i++)
        for (const object *o = buckets[i]; o; o = o->next)
            if (o->kind == SVM && (uintptr_t)address - (uintptr_t)o->handle < o->size) *found = *o;
    pthread_mutex_unlock(&lock);
    return found->handle != NULL;
}

// counted changes an object's references, and returns its handle.
static handle counted(handle h, object_kind kind, int change) {
    pthread_mutex_lock(&lock);
    object **place = place_of(h, kind);
    if (*place && ((*place)->references += change) == 0) forget(place);
    pthread_mutex_unlock(&lock);
    return h;
}

static handle made(handle h, object_kind kind) {
    opencl_remember(h, kind);
    return h;
}

static cl_int retain_memory(handle h) { return cl.RetainMemObject(counted(h, MEMORY, 1)); }
static cl_int release_memory(handle h) { return cl.ReleaseMemObject(counted(h, MEMORY, -1)); }
static cl_int retain_sampler(handle h) { return cl.RetainSampler(counted(h, SAMPLER, 1)); }
static cl_int release_sampler(handle h) { return cl.ReleaseSampler(counted(h, SAMPLER, -1)); }
static cl_int retain_kernel(handle h) { return cl.RetainKernel(counted(h, KERNEL, 1)); }
static cl_int release_kernel(handle h) { return cl.ReleaseKernel(counted(h, KERNEL, -1)); }
static void svm_free(handle context, void *address) { cl.SVMFree(context, counted(address, SVM, -1)); }

// Memory and samplers.

static handle create_buffer(handle context, uint64_t flags, size_t size, void *host, cl_int *status) {
    return made(cl.CreateBuffer(context, flags, size, host, status), MEMORY);
}

static handle create_buffer_with_properties(handle context, const void *properties, uint64_t flags, size_t size, void *host, cl_int *status) {
    return made(cl.CreateBufferWithProperties(context, properties, flags, size, host, status), MEMORY);
}

static handle create_sub_buffer(handle buffer, uint64_t flags, cl_uint type, const void *region, cl_int *status) {
    return made(cl.CreateSubBuffer(buffer, flags, type, region, status), MEMORY);
}

static handle create_image(handle context, uint64_t flags, const void *format, const void *sizes, void *host, cl_int *status) {
    return made(cl.CreateImage(context, flags, format, sizes, host, status), MEMORY);
}

static handle create_image_with_properties(handle context, const void *properties, uint64_t flags, const void *format, const void *sizes, void *host,
                                           cl_int *status) {
    return made(cl.CreateImageWithProperties(context, properties, flags, format, sizes, host, status), MEMORY);
}

static handle create_image_2d(handle context, uint64_t flags, const void *format, size_t width, size_t height, size_t pitch, void *host, cl_int *status) {
    return made(cl.CreateImage2D(context, flags, format, width, height, pitch, host, status), MEMORY);
}

static handle create_image_3d(handle context, uint64_t flags, const void *format, size_t width, size_t height, size_t depth, size_t pitch,
                              size_t slice_pitch, void *host, cl_int *status) {
    return made(cl.CreateImage3D(context, flags, format, width, height, depth, pitch, slice_pitch, host, status), MEMORY);
}

static handle create_from_gl_buffer(handle context, uint64_t flags, cl_uint buffer, cl_int *status) {
    return made(cl.CreateFromGLBuffer(context, flags, buffer, status), MEMORY);
}

static handle create_from_gl_texture(handle context, uint64_t flags, cl_uint target, cl_int level, cl_uint texture, cl_int *status) {
    return made(cl.CreateFromGLTexture(context, flags, target, level, texture, status), MEMORY);
}

static handle create_sampler(handle context, cl_uint normalized, cl_uint addressing, cl_uint filter, cl_int *status) {
    return made(cl.CreateSampler(context, normalized, addressing, filter, status), SAMPLER);
}

static handle create_sampler_with_properties(handle context, const void *properties, cl_int *status) {
    return made(cl.CreateSamplerWithProperties(context, properties, status), SAMPLER);
}

// What queued work may wait for.

static handle create_pipe(handle context, uint64_t flags, cl_uint packet_size, cl_uint packets, const void *properties, cl_int *status) {
    __atomic_store_n(&kernels_may_wait, true, __ATOMIC_RELAXED);
    return made(cl.CreatePipe(context, flags, packet_size, packets, properties, status), MEMORY);
}

static void *svm_alloc(handle context, uint64_t flags, size_t size, cl_uint alignment) {
    void *address = cl.SVMAlloc(context, flags, size, alignment);
    object *o = opencl_remember(address, SVM);
    if (o) o->size = size, o->flags = flags;
    if (flags & CL_MEM_SVM_ATOMICS) __atomic_store_n(&kernels_may_wait, true, __ATOMIC_RELAXED);
    return address;
}

static handle create_user_event(handle context, cl_int *status) {
    handle event = cl.CreateUserEvent(context, status);
    if (event) __atomic_add_fetch(&open_user_events, 1, __ATOMIC_RELAXED);
    return event;
}

static cl_int set_user_event_status(handle event, cl_int value) {
    cl_int status = cl.SetUserEventStatus(event, value);
    if (status == CL_SUCCESS) __atomic_sub_fetch(&open_user_events, 1, __ATOMIC_RELAXED);
    return status;
}

bool opencl_host_may_be_awaited(void) {
    return __atomic_load_n(&open_user_events, __ATOMIC_RELAXED) > 0 || __atomic_load_n(&kernels_may_wait, __ATOMIC_RELAXED);
}

// Kernels. OpenCL lets only one thread at a time set a kernel's arguments, so they need no lock.

static object *remember_kernel(handle kernel, const build *from) {
    object *o = opencl_remember(kernel, KERNEL);
    cl_uint count = 0;
    if (!o) return NULL;
    cl.GetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    o->build = from;
    o->arguments = calloc(count, sizeof *o->arguments);
    o->argument_count = o->arguments ? count : 0;
    return o;
}

static const build *build_of(handle program) {
    const object *o = opencl_find(program, PROGRAM);
    return o ? o->build : NULL;
}

static handle create_kernel(handle program, const char *name, cl_int *status) {
    handle kernel = cl.CreateKernel(program, name, status);
    remember_kernel(kernel, build_of(program));
    return kernel;
}

static cl_int create_kernels_in_program(handle program, cl_uint room, handle *kernels, cl_uint *count_out) {
    cl_uint count = 0;
    if (!kernels) return cl.CreateKernelsInProgram(program, room, kernels, count_out);
    cl_int status = cl.CreateKernelsInProgram(program, room, kernels, count_out ? count_out : &count);
    for (cl_uint i = 0; status == CL_SUCCESS && i < (count_out ? *count_out : count); i++) remember_kernel(kernels[i], build_of(program));
    return status;
}

static void set(object *kernel, cl_uint index, argument value) {
    if (!kernel || index >= kernel->argument_count) return;
    argument *a = &kernel->arguments[index];
    if (!a->bytes || a->size != value.size) {
        free(a->bytes);
        a->bytes = value.bytes ? malloc(value.size) : NULL;
    }
    a->kind = value.bytes && !a->bytes ? UNSET : value.kind;
    a->size = value.size;
    if (value.bytes && a->bytes) memcpy(a->bytes, value.bytes, value.size);
}

static handle clone_kernel(handle kernel, cl_int *status) {
    handle clone = cl.CloneKernel(kernel, status);
    const object *original = opencl_find(kernel, KERNEL);
    object *o = original ? remember_kernel(clone, original->build) : NULL;
    for (cl_uint i = 0; o && i < original->argument_count; i++) set(o, i, original->arguments[i]);
    return clone;
}

static cl_int set_kernel_arg(handle kernel, cl_uint index, size_t size, const void *value) {
    cl_int status = cl.SetKernelArg(kernel, index, size, value);
    if (status == CL_SUCCESS) set(opencl_find(kernel, KERNEL), index, (argument){value ? BYTES : NO_BYTES, size, (unsigned char *)value});
    return status;
}

static cl_int set_kernel_arg_svm_pointer(handle kernel, cl_uint index, const void *address) {
    cl_int status = cl.SetKernelArgSVMPointer(kernel, index, address);
    if (status == CL_SUCCESS) set(opencl_find(kernel, KERNEL), index, (argument){SVM_POINTER, sizeof address, (unsigned char *)&address});
    return status;
}

void opencl_watch_objects(opencl_functions *layer) {
    layer->RetainMemObject = retain_memory;
    layer->ReleaseMemObject = release_memory;
    layer->RetainSampler = retain_sampler;
    layer->ReleaseSampler = release_sampler;
    layer->RetainKernel = retain_kernel;
    layer->ReleaseKernel = release_kernel;
    layer->SVMFree = svm_free;
    layer->CreateBuffer = create_buffer;
    layer->CreateBufferWithProperties = create_buffer_with_properties;
    layer->CreateSubBuffer = create_sub_buffer;
    layer->CreateImage = create_image;
    layer->CreateImageWithProperties = create_image_with_properties;
    layer->CreateImage2D = create_image_2d;
    layer->CreateImage3D = create_image_3d;
    layer->CreateFromGLBuffer = create_from_gl_buffer;
    layer->CreateFromGLTexture = create_from_gl_texture;
    layer->CreateSampler = create_sampler;
    layer->CreateSamplerWithProperties = create_sampler_with_properties;
    layer->CreatePipe = create_pipe;
    layer->SVMAlloc = svm_alloc;
    layer->CreateUserEvent = create_user_event;
    layer->SetUserEventStatus = set_user_event_status;
    layer->CreateKernel = create_kernel;
    layer->CreateKernelsInProgram = create_kernels_in_program;
    layer->CloneKernel = clone_kernel;
    layer->SetKernelArg = set_kernel_arg;
    layer->SetKernelArgSVMPointer = set_kernel_arg_svm_pointer;
}

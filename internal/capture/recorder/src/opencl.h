// The OpenCL layer: the little of OpenCL's headers that it needs, and what its files share.
#ifndef KERNMETER_OPENCL_H
#define KERNMETER_OPENCL_H

#include <pthread.h>

#include "recorder.h"

typedef void *handle; // any of OpenCL's objects
typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef void event_callback(handle, cl_int, void *);

enum {
    CL_SUCCESS = 0,
    CL_COMPLETE = 0,
    CL_PROFILING_INFO_NOT_AVAILABLE = -7,
    CL_INVALID_VALUE = -30,

    CL_QUEUE_PROFILING_ENABLE = 1 << 1,
    CL_QUEUE_ON_DEVICE = 1 << 2,
    CL_MEM_READ_WRITE = 1 << 0,
    CL_MEM_HOST_WRITE_ONLY = 1 << 7,
    CL_MEM_HOST_NO_ACCESS = 1 << 9,
    CL_MEM_SVM_ATOMICS = 1 << 11,

    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_DEVICE = 0x1091,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_QUEUE_PROPERTIES_ARRAY = 0x1098,
    CL_MEM_OBJECT_BUFFER = 0x10F0,
    CL_MEM_OBJECT_PIPE = 0x10F7,
    CL_MEM_TYPE = 0x1100,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_SIZE = 0x1102,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    CL_MEM_OFFSET = 0x1108,
    CL_IMAGE_FORMAT = 0x1110,
    CL_IMAGE_ELEMENT_SIZE = 0x1111,
    CL_IMAGE_WIDTH = 0x1114,
    CL_IMAGE_HEIGHT = 0x1115,
    CL_IMAGE_DEPTH = 0x1116,
    CL_IMAGE_ARRAY_SIZE = 0x1117,
    CL_SAMPLER_NORMALIZED_COORDS = 0x1152,
    CL_SAMPLER_ADDRESSING_MODE = 0x1153,
    CL_SAMPLER_FILTER_MODE = 0x1154,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_EVENT_COMMAND_QUEUE = 0x11D0,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
    CL_LAYER_API_VERSION = 0x4240,
};

#define QUERY (handle, cl_uint, size_t, void *, size_t *)
#define EVENTS cl_uint, const handle *, handle *

// The functions that the layer calls or replaces, each with its place in the loader's table.
#define OPENCL_FUNCTIONS(F)                                                                                                         \
    F(3, cl_int, GetDeviceInfo, QUERY)                                                                                              \
    F(9, handle, CreateCommandQueue, (handle, handle, uint64_t, cl_int *))                                                          \
    F(11, cl_int, ReleaseCommandQueue, (handle))                                                                                    \
    F(12, cl_int, GetCommandQueueInfo, QUERY)                                                                                       \
    F(14, handle, CreateBuffer, (handle, uint64_t, size_t, void *, cl_int *))                                                       \
    F(15, handle, CreateImage2D, (handle, uint64_t, const void *, size_t, size_t, size_t, void *, cl_int *))                        \
    F(16, handle, CreateImage3D, (handle, uint64_t, const void *, size_t, size_t, size_t, size_t, size_t, void *, cl_int *))        \
    F(17, cl_int, RetainMemObject, (handle))                                                                                        \
    F(18, cl_int, ReleaseMemObject, (handle))                                                                                       \
    F(20, cl_int, GetMemObjectInfo, QUERY)                                                                                          \
    F(21, cl_int, GetImageInfo, QUERY)                                                                                              \
    F(22, handle, CreateSampler, (handle, cl_uint, cl_uint, cl_uint, cl_int *))                                                     \
    F(23, cl_int, RetainSampler, (handle))                                                                                          \
    F(24, cl_int, ReleaseSampler, (handle))                                                                                         \
    F(25, cl_int, GetSamplerInfo, QUERY)                                                                                            \
    F(26, handle, CreateProgramWithSource, (handle, cl_uint, const char **, const size_t *, cl_int *))                              \
    F(27, handle, CreateProgramWithBinary, (handle, cl_uint, const handle *, const size_t *, const void **, cl_int *, cl_int *))    \
    F(30, cl_int, BuildProgram, (handle, cl_uint, const handle *, const char *, void *, void *))                                    \
    F(34, handle, CreateKernel, (handle, const char *, cl_int *))                                                                   \
    F(35, cl_int, CreateKernelsInProgram, (handle, cl_uint, handle *, cl_uint *))                                                   \
    F(36, cl_int, RetainKernel, (handle))                                                                                           \
    F(37, cl_int, ReleaseKernel, (handle))                                                                                          \
    F(38, cl_int, SetKernelArg, (handle, cl_uint, size_t, const void *))                                                            \
    F(39, cl_int, GetKernelInfo, QUERY)                                                                                             \
    F(41, cl_int, WaitForEvents, (cl_uint, const handle *))                                                                         \
    F(42, cl_int, GetEventInfo, QUERY)                                                                                              \
    F(43, cl_int, RetainEvent, (handle))                                                                                            \
    F(44, cl_int, ReleaseEvent, (handle))                                                                                           \
    F(45, cl_int, GetEventProfilingInfo, QUERY)                                                                                     \
    F(46, cl_int, Flush, (handle))                                                                                                  \
    F(47, cl_int, Finish, (handle))                                                                                                 \
    F(48, cl_int, EnqueueReadBuffer, (handle, handle, cl_uint, size_t, size_t, void *, EVENTS))                                     \
    F(51, cl_int, EnqueueReadImage, (handle, handle, cl_uint, const size_t *, const size_t *, size_t, size_t, void *, EVENTS))      \
    F(50, cl_int, EnqueueCopyBuffer, (handle, handle, handle, size_t, size_t, size_t, EVENTS))                                      \
    F(54, cl_int, EnqueueCopyImageToBuffer, (handle, handle, handle, const size_t *, const size_t *, size_t, EVENTS))               \
    F(56, void *, EnqueueMapBuffer, (handle, handle, cl_uint, uint64_t, size_t, size_t, EVENTS, cl_int *))                          \
    F(59, cl_int, EnqueueNDRangeKernel, (handle, handle, cl_uint, const size_t *, const size_t *, const size_t *, EVENTS))          \
    F(60, cl_int, EnqueueTask, (handle, handle, EVENTS))                                                                            \
    F(66, handle, CreateFromGLBuffer, (handle, uint64_t, cl_uint, cl_int *))                                                        \
    F(81, cl_int, SetEventCallback, (handle, cl_int, event_callback *, void *))                                                     \
    F(82, handle, CreateSubBuffer, (handle, uint64_t, cl_uint, const void *, cl_int *))                                             \
    F(84, handle, CreateUserEvent, (handle, cl_int *))                                                                              \
    F(85, cl_int, SetUserEventStatus, (handle, cl_int))                                                                             \
    F(96, handle, CreateImage, (handle, uint64_t, const void *, const void *, void *, cl_int *))                                    \
    F(98, cl_int, CompileProgram, (handle, cl_uint, const handle *, const char *, cl_uint, const handle *, const char **, void *, void *)) \
    F(99, handle, LinkProgram, (handle, cl_uint, const handle *, const char *, cl_uint, const handle *, void *, void *, cl_int *))  \
    F(105, cl_int, EnqueueMarkerWithWaitList, (handle, EVENTS))                                                                     \
    F(108, handle, CreateFromGLTexture, (handle, uint64_t, cl_uint, cl_int, cl_uint, cl_int *))                                     \
    F(123, handle, CreateCommandQueueWithProperties, (handle, handle, const uint64_t *, cl_int *))                                  \
    F(124, handle, CreatePipe, (handle, uint64_t, cl_uint, cl_uint, const void *, cl_int *))                                        \
    F(126, void *, SVMAlloc, (handle, uint64_t, size_t, cl_uint))                                                                   \
    F(127, void, SVMFree, (handle, void *))                                                                                         \
    F(129, cl_int, EnqueueSVMMemcpy, (handle, cl_uint, void *, const void *, size_t, EVENTS))                                       \
    F(133, handle, CreateSamplerWithProperties, (handle, const void *, cl_int *))                                                   \
    F(134, cl_int, SetKernelArgSVMPointer, (handle, cl_uint, const void *))                                                         \
    F(137, handle, CloneKernel, (handle, cl_int *))                                                                                 \
    F(138, handle, CreateProgramWithIL, (handle, const void *, size_t, cl_int *))                                                   \
    F(146, handle, CreateBufferWithProperties, (handle, const void *, uint64_t, size_t, void *, cl_int *))                          \
    F(147, handle, CreateImageWithProperties, (handle, const void *, uint64_t, const void *, const void *, void *, cl_int *))

typedef struct {
#define MEMBER(slot, result, name, params) result(*name) params;
    OPENCL_FUNCTIONS(MEMBER)
#undef MEMBER
} opencl_functions;

// cl is the way on to the runtime. Each of these puts its own functions in the layer's table.
extern opencl_functions cl;
void opencl_watch_objects(opencl_functions *layer);
void opencl_watch_programs(opencl_functions *layer);
void opencl_watch_queues(opencl_functions *layer);
void opencl_watch_launches(opencl_functions *layer);

// What the layer knows of the program's objects.

// A build is what a program was made from. It is never changed, and kernels share it.
typedef struct {
    uint64_t digest;
    const char *sources, *headers; // as the elements of JSON lists
    const char *options, *folder;
    bool has_binary; // for some part
} build;

typedef struct {
    enum { UNSET, BYTES, NO_BYTES, SVM_POINTER } kind;
    size_t size;
    unsigned char *bytes;
} argument;

typedef enum { MEMORY, SAMPLER, SVM, PROGRAM, KERNEL, QUEUE } object_kind;

typedef struct object {
    struct object *next;
    handle handle;
    object_kind kind;
    int references;

    const build *build; // of a program or a kernel
    km_kernel *kernel;  // from its first launch on
    argument *arguments;
    cl_uint argument_count;
    size_t size;             // of SVM, or of a queue's own properties
    uint64_t flags;          // of SVM
    bool hides_profiling;    // a queue that did not ask for it
    uint64_t own_properties[16];
} object;

// opencl_remember returns a blank object for a new handle, or NULL if that is NULL.
object *opencl_remember(handle h, object_kind kind);
object *opencl_find(handle h, object_kind kind);
// opencl_find_svm finds the allocation that holds an address.
bool opencl_find_svm(const char *address, object *found);

// opencl_host_may_be_awaited reports whether queued work may wait for something that the program has yet to do.
bool opencl_host_may_be_awaited(void);
// opencl_in_callback reports whether this thread is the runtime's, and so must not wait for it.
bool opencl_in_callback(void);

// opencl_time takes over a reference to a launch's event, and counts its time once it has ended.
void opencl_time(handle queue, handle event, km_kernel *kernel, const km_shape *shape, unsigned recording);
void opencl_collect_times(void);

#endif

// What the recorder uses of CUDA's driver and of CUPTI, declared here so that it builds with no SDK.
// testdata/cuda_headers.cpp holds each declaration to the real headers.
#ifndef KERNMETER_CUDA_API_H
#define KERNMETER_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

// A cu_handle is any of the driver's: a context, a module, a function, a stream, an event, a graph.
typedef void *cu_handle;

// Each constant has our name, that of the headers, and its value.
#define CU_CONSTANTS(X)                                                            \
    X(cu_not_ready, CUDA_ERROR_NOT_READY, 600)                                     \
    X(cu_event_untimed, CU_EVENT_DISABLE_TIMING, 2)                                \
    X(cu_host_memory, CU_MEMORYTYPE_HOST, 1)                                       \
    X(cu_pointer_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                        \
    X(cu_pointer_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                      \
    X(cu_pointer_range_start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)           \
    X(cu_pointer_range_size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                  \
    X(cu_pointer_pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17)                    \
    X(cu_launch_cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                   \
    X(cu_launch_cluster, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                 \
    X(cu_extra_buffer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                   \
    X(cu_extra_size, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)                        \
    X(cu_kernel_node, CU_GRAPH_NODE_TYPE_KERNEL, 0)                                \
    X(cu_graph_node, CU_GRAPH_NODE_TYPE_GRAPH, 4)                                  \
    X(cupti_has_subscriber, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, 39)    \
    X(cupti_enter, CUPTI_API_ENTER, 0)                                             \
    X(cupti_driver_domain, CUPTI_CB_DOMAIN_DRIVER_API, 1)                          \
    X(cupti_resource_domain, CUPTI_CB_DOMAIN_RESOURCE, 3)                          \
    X(cupti_context_ending, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, 2)       \
    X(cupti_module_loaded, CUPTI_CBID_RESOURCE_MODULE_LOADED, 6)                   \
    X(cupti_module_unloading, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, 7)       \
    X(cupti_kernel_activity, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 10)            \
    X(cupti_flush_forced, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, 1)

// The calls to the driver that the recorder follows, with CUPTI's number for each. One that ends in
// _ptsz takes the null stream for the thread's own.
#define CU_CALLS(X)                             \
    X(cuLaunchKernel, 307)                      \
    X(cuLaunchKernel_ptsz, 442)                 \
    X(cuLaunchCooperativeKernel, 477)           \
    X(cuLaunchCooperativeKernel_ptsz, 478)      \
    X(cuLaunchKernelEx, 652)                    \
    X(cuLaunchKernelEx_ptsz, 653)               \
    X(cuModuleLoad, 18)                         \
    X(cuModuleLoadData, 19)                     \
    X(cuModuleLoadDataEx, 20)                   \
    X(cuModuleLoadFatBinary, 21)                \
    X(cuCtxDestroy_v2, 322)                     \
    X(cuDevicePrimaryCtxRelease, 387)           \
    X(cuDevicePrimaryCtxRelease_v2, 544)        \
    X(cuDevicePrimaryCtxReset, 389)             \
    X(cuDevicePrimaryCtxReset_v2, 545)          \
    X(cuMemAlloc_v2, 243)                       \
    X(cuMemMap, 551)                            \
    X(cuMemFree_v2, 245)                        \
    X(cuMemUnmap, 552)                          \
    X(cuTensorMapEncodeTiled, 697)              \
    X(cuTexObjectCreate, 339)                   \
    X(cuSurfObjectCreate, 343)                  \
    X(cuStreamBeginCapture, 495)                \
    X(cuStreamBeginCapture_ptsz, 496)           \
    X(cuStreamBeginCapture_v2, 539)             \
    X(cuStreamBeginCapture_v2_ptsz, 540)        \
    X(cuStreamBeginCaptureToGraph, 720)         \
    X(cuStreamBeginCaptureToGraph_ptsz, 721)    \
    X(cuStreamEndCapture, 497)                  \
    X(cuStreamEndCapture_ptsz, 498)             \
    X(cuGraphInstantiate, 513)                  \
    X(cuGraphInstantiate_v2, 578)               \
    X(cuGraphInstantiateWithFlags, 643)         \
    X(cuGraphInstantiateWithParams, 656)        \
    X(cuGraphInstantiateWithParams_ptsz, 657)   \
    X(cuGraphLaunch, 514)                       \
    X(cuGraphLaunch_ptsz, 515)                  \
    X(cuGraphExecDestroy, 516)

#define CU_CONSTANT(ours, theirs, value) ours = value,
#define CU_CALL(name, number) call_##name = number,
enum { CU_CONSTANTS(CU_CONSTANT) };
enum { CU_CALLS(CU_CALL) };

#define CU_THREADS_STREAM ((cu_handle)2)

// A CUlaunchAttribute.
typedef struct {
    int id, padding;
    unsigned value[16];
} cu_attribute;

// A CUlaunchConfig.
typedef struct {
    unsigned grid[3], block[3], shared;
    cu_handle stream;
    const cu_attribute *attributes;
    unsigned attribute_count;
} cu_config;

// A CUDA_KERNEL_NODE_PARAMS_v2.
typedef struct {
    cu_handle function;
    unsigned grid[3], block[3], shared;
    void **params, **extra;
    cu_handle kernel, context;
} cu_node;

// The parameters of cuLaunchKernel. Those of cuLaunchCooperativeKernel end before extra.
typedef struct {
    cu_handle function;
    unsigned grid[3], block[3], shared;
    cu_handle stream;
    void **params, **extra;
} cu_launch_call;

// The parameters of cuLaunchKernelEx.
typedef struct {
    const cu_config *config;
    cu_handle function;
    void **params, **extra;
} cu_launch_ex_call;

// The parameters of cuTensorMapEncodeTiled.
typedef struct {
    const void *map;
    int type;
    unsigned rank;
    void *address;
    const uint64_t *dims, *strides;
    const unsigned *box, *element_strides;
    int interleave, swizzle, promotion, fill;
} cu_tensor_map_call;

// A CUpti_CallbackData.
typedef struct {
    int site;
    const char *function;
    const void *params;
    const int *result;
    const char *symbol;
    cu_handle context;
    uint32_t context_id;
    uint64_t *shared_with_exit;
    uint32_t correlation;
} cupti_call;

// A CUpti_ModuleResourceData.
typedef struct {
    uint32_t id;
    size_t size;
    const char *cubin;
} cupti_module;

// A CUpti_ResourceData about a module or a context.
typedef struct {
    cu_handle context, stream;
    const cupti_module *module;
} cupti_resource;

// The start of a kernel's activity record, which is the same in every version since CUDA 9.
typedef struct {
    int kind, unused1[3];
    uint64_t start, end;
    int unused2[5];
    int grid[3], block[3], static_shared, shared, unused3[2];
    uint32_t correlation;
    int64_t unused4;
    const char *name;
} cupti_kernel;

typedef void cupti_callback(void *data, int domain, uint32_t id, const void *about);
typedef void cupti_lend(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_return(cu_handle context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid);

// Every function returns 0 for success. Each has our name, the library's, and its parameters.
#define CU_FUNCTIONS(X)                                                                                    \
    X(context_device, cuCtxGetDevice, (int *device))                                                       \
    X(device_name, cuDeviceGetName, (char *name, int room, int device))                                    \
    X(function_module, cuFuncGetModule, (cu_handle *module, cu_handle function))                           \
    X(module_variable, cuModuleGetGlobal_v2, (uint64_t *address, size_t *size, cu_handle module, const char *name)) \
    X(address_range, cuMemGetAddressRange_v2, (uint64_t *start, size_t *size, uint64_t address))           \
    X(pointer_attributes, cuPointerGetAttributes, (unsigned count, int *which, void **values, uint64_t address)) \
    X(copy_to_host, cuMemcpyDtoHAsync_v2, (void *to, uint64_t from, size_t size, cu_handle stream))        \
    X(stream_query, cuStreamQuery, (cu_handle stream))                                                     \
    X(stream_capturing, cuStreamIsCapturing, (cu_handle stream, int *status))                              \
    X(event_create, cuEventCreate, (cu_handle *event, unsigned flags))                                     \
    X(event_query, cuEventQuery, (cu_handle event))                                                        \
    X(event_destroy, cuEventDestroy_v2, (cu_handle event))                                                 \
    X(graph_nodes, cuGraphGetNodes, (cu_handle graph, cu_handle *nodes, size_t *count))                    \
    X(node_type, cuGraphNodeGetType, (cu_handle node, int *type))                                          \
    X(node_graph, cuGraphChildGraphNodeGetGraph, (cu_handle node, cu_handle *graph))                       \
    X(node_attribute, cuGraphKernelNodeGetAttribute, (cu_handle node, int which, unsigned *value))

// These are NULL in a driver for CUDA before 12.0, 12.0, 12.3 and 12.5.
#define CU_NEWER_FUNCTIONS(X)                                                            \
    X(kernel_function, cuKernelGetFunction, (cu_handle *function, cu_handle kernel))     \
    X(node_params, cuGraphKernelNodeGetParams_v2, (cu_handle node, cu_node *params))     \
    X(function_name, cuFuncGetName, (const char **name, cu_handle function))             \
    X(context_record, cuCtxRecordEvent, (cu_handle context, cu_handle event))

#define CUPTI_FUNCTIONS(X)                                                                                \
    X(result_name, cuptiGetResultString, (int result, const char **name))                                 \
    X(subscribe, cuptiSubscribe, (cu_handle *subscriber, cupti_callback *callback, void *data))           \
    X(unsubscribe, cuptiUnsubscribe, (cu_handle subscriber))                                              \
    X(enable_callback, cuptiEnableCallback, (uint32_t on, cu_handle subscriber, int domain, uint32_t id)) \
    X(register_buffers, cuptiActivityRegisterCallbacks, (cupti_lend *lend, cupti_return *take_back))      \
    X(enable_activity, cuptiActivityEnable, (int kind))                                                   \
    X(disable_activity, cuptiActivityDisable, (int kind))                                                 \
    X(flush, cuptiActivityFlushAll, (uint32_t flags))                                                     \
    X(next_record, cuptiActivityGetNextRecord, (uint8_t *buffer, size_t valid, cupti_kernel **record))    \
    X(dropped_records, cuptiActivityGetNumDroppedRecords, (cu_handle context, uint32_t stream, size_t *count))

#define CU_MEMBER(ours, theirs, params) int(*ours) params;
extern struct cu_functions {
    CU_FUNCTIONS(CU_MEMBER)
    CU_NEWER_FUNCTIONS(CU_MEMBER)
} cu;
extern struct cupti_functions {
    CUPTI_FUNCTIONS(CU_MEMBER)
} cupti;

#endif

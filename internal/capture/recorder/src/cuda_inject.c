// The way in for CUDA. The driver loads the library that CUDA_INJECTION64_PATH names, and calls its
// InitializeInjection. CUPTI then shows each call to the driver, also those that the runtime makes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_parts.h"

struct cu_functions cu;
struct cupti_functions cupti;

static cu_handle subscriber;

// Sharing CUPTI. It serves one client, so the recorder steps aside when the program wants it.

static void step_aside(void) {
    cu_handle ours = __atomic_exchange_n(&subscriber, NULL, __ATOMIC_RELAXED);
    if (!ours) return;
    cupti.disable_activity(cupti_kernel_activity);
    cuda_stop_times();
    cupti.unsubscribe(ours);
    km_note("the program began to use CUPTI, which serves one profiler at a time: its kernels from then on are left out");
}

static int on_subscribe(cu_handle *theirs, cupti_callback *callback, void *data);
static int on_subscribe_v2(cu_handle *theirs, cupti_callback *callback, void *data, void *options);
static int on_register_buffers(cupti_lend *lend, cupti_return *take_back);

static cuda_import cupti_imports[] = {
    {.name = "cuptiSubscribe", .replacement = (void *)on_subscribe},
    {.name = "cuptiSubscribe_v2", .replacement = (void *)on_subscribe_v2},
    {.name = "cuptiActivityRegisterCallbacks", .replacement = (void *)on_register_buffers},
};

static int on_subscribe(cu_handle *theirs, cupti_callback *callback, void *data) {
    step_aside();
    return ((typeof(&on_subscribe))cupti_imports[0].original)(theirs, callback, data);
}

static int on_subscribe_v2(cu_handle *theirs, cupti_callback *callback, void *data, void *options) {
    step_aside();
    return ((typeof(&on_subscribe_v2))cupti_imports[1].original)(theirs, callback, data, options);
}

static int on_register_buffers(cupti_lend *lend, cupti_return *take_back) {
    step_aside();
    return ((typeof(&on_register_buffers))cupti_imports[2].original)(lend, take_back);
}

static void look_at_new_libraries(void) {
    static unsigned long long loads;
    cuda_redirect(cupti_imports, sizeof cupti_imports / sizeof *cupti_imports, &loads);
    cuda_follow_allocators();
}

// Launches.

static cu_handle stream_of(uint32_t id, cu_handle stream) {
    bool per_thread = id == call_cuLaunchKernel_ptsz || id == call_cuLaunchCooperativeKernel_ptsz || id == call_cuLaunchKernelEx_ptsz || id == call_cuGraphLaunch_ptsz;
    return !stream && per_thread ? CU_THREADS_STREAM : stream;
}

// read_launch returns the function's handle, or NULL for a call that the driver will refuse.
static cu_handle read_launch(cuda_launch *launch, uint32_t id, const void *params) {
    if (id != call_cuLaunchKernelEx && id != call_cuLaunchKernelEx_ptsz) {
        const cu_launch_call *call = params;
        bool cooperative = id == call_cuLaunchCooperativeKernel || id == call_cuLaunchCooperativeKernel_ptsz;
        *launch = (cuda_launch){.stream = stream_of(id, call->stream), .shared = call->shared, .cooperative = cooperative, .params = call->params};
        if (!cooperative) launch->extra = call->extra;
        memcpy(launch->grid, call->grid, sizeof call->grid);
        memcpy(launch->block, call->block, sizeof call->block);
        return call->function;
    }
    const cu_launch_ex_call *call = params;
    const cu_config *config = call->config;
    if (!config) return NULL;
    *launch = (cuda_launch){.stream = stream_of(id, config->stream), .shared = config->shared, .params = call->params, .extra = call->extra};
    memcpy(launch->grid, config->grid, sizeof config->grid);
    memcpy(launch->block, config->block, sizeof config->block);
    for (const cu_attribute *a = config->attributes; a && a < config->attributes + config->attribute_count; a++) {
        if (a->id == cu_launch_cooperative) launch->cooperative = a->value[0];
        if (a->id == cu_launch_cluster) memcpy(launch->cluster, a->value, sizeof launch->cluster);
    }
    return call->function;
}

// A launch into a stream that is being captured only adds a node to a graph.
static bool is_captured(cu_handle stream) {
    int status = 0;
    return cuda_count_captures(0) > 0 && (cu.stream_capturing(stream, &status) != 0 || status != 0);
}

// The launch that this thread is making, if it counts.
static __thread struct {
    km_kernel *kernel;
    km_shape shape;
    km_recording *recording;
} making;

static void before_launch(uint32_t id, const cupti_call *call) {
    cuda_launch launch;
    cu_handle handle = read_launch(&launch, id, call->params);
    if (!handle || is_captured(launch.stream) || !cuda_find_function(&launch.function, handle, call->context, call->symbol)) return;
    launch.context = call->context;
    making.kernel = launch.function.kernel;
    making.shape = cuda_shape(launch.grid, launch.block, launch.shared);
    making.recording = km_launching(making.kernel, &making.shape) ? cuda_record_before(&launch) : NULL;
    if (!making.recording) cuda_pass_launch(&launch);
    cuda_expect_time(call->correlation, making.kernel, making.recording ? km_number(making.recording) : 0);
}

static void after_launch(bool launched) {
    if (making.recording) cuda_record_after(making.recording, launched);
    if (making.kernel && !launched) km_not_launched(making.kernel, &making.shape);
    making.kernel = NULL;
    making.recording = NULL;
}

// Callbacks.

// on_call gets each call twice: before the driver does, and after.
static void on_call(uint32_t id, const cupti_call *call) {
    static __thread bool was_captured;
    bool before = call->site == cupti_enter, succeeded = !before && *call->result == 0;
    void *const *params = call->params; // for those that are all of 8 bytes
    switch (id) {
    case call_cuLaunchKernel:
    case call_cuLaunchKernel_ptsz:
    case call_cuLaunchCooperativeKernel:
    case call_cuLaunchCooperativeKernel_ptsz:
    case call_cuLaunchKernelEx:
    case call_cuLaunchKernelEx_ptsz:
        if (before)
            before_launch(id, call);
        else
            after_launch(succeeded);
        break;
    case call_cuModuleLoad:
    case call_cuModuleLoadData:
    case call_cuModuleLoadDataEx:
    case call_cuModuleLoadFatBinary:
        cuda_module_named(succeeded ? *(cu_handle *)params[0] : NULL);
        break;
    case call_cuCtxDestroy_v2:
    case call_cuDevicePrimaryCtxRelease:
    case call_cuDevicePrimaryCtxRelease_v2:
    case call_cuDevicePrimaryCtxReset:
    case call_cuDevicePrimaryCtxReset_v2:
        // CUPTI is not to read a context's records while that is being destroyed.
        if (before) cuda_flush_times();
        cuda_hold_times(before);
        break;
    case call_cuMemAlloc_v2:
    case call_cuMemMap:
        if (before) look_at_new_libraries();
        break;
    case call_cuMemFree_v2:
    case call_cuMemUnmap:
        if (before) cuda_memory_released((uintptr_t)params[0], id == call_cuMemUnmap ? (uintptr_t)params[1] : 0);
        break;
    case call_cuTensorMapEncodeTiled:
        if (succeeded) cuda_tensor_map_made(call->params);
        break;
    case call_cuTexObjectCreate:
    case call_cuSurfObjectCreate:
        if (succeeded) cuda_texture_made(*(uint64_t *)params[0]);
        break;
    case call_cuStreamBeginCapture:
    case call_cuStreamBeginCapture_ptsz:
    case call_cuStreamBeginCapture_v2:
    case call_cuStreamBeginCapture_v2_ptsz:
    case call_cuStreamBeginCaptureToGraph:
    case call_cuStreamBeginCaptureToGraph_ptsz:
        if (!succeeded) cuda_count_captures(before ? 1 : -1);
        break;
    case call_cuStreamEndCapture:
    case call_cuStreamEndCapture_ptsz: {
        // The call may fail and still end the capture, or fail and leave it.
        bool captured = is_captured(!params[0] && id == call_cuStreamEndCapture_ptsz ? CU_THREADS_STREAM : params[0]);
        if (!before && was_captured && (succeeded || !captured)) cuda_count_captures(-1);
        was_captured = captured;
        break;
    }
    case call_cuGraphInstantiate:
    case call_cuGraphInstantiate_v2:
    case call_cuGraphInstantiateWithFlags:
    case call_cuGraphInstantiateWithParams:
    case call_cuGraphInstantiateWithParams_ptsz:
        if (succeeded) cuda_graph_instantiated(*(cu_handle *)params[0], params[1], call->context);
        break;
    case call_cuGraphLaunch:
    case call_cuGraphLaunch_ptsz:
        if (before) cuda_wait_for_recording();
        if (succeeded && cuda_count_captures(0) == 0) cuda_graph_launched(params[0], stream_of(id, params[1]));
        break;
    case call_cuGraphExecDestroy:
        if (before) cuda_graph_destroyed(params[0]);
        break;
    }
}

static void on_resource(uint32_t id, const cupti_resource *about) {
    if (id == cupti_module_loaded) cuda_module_loaded(about->context, about->module);
    if (id == cupti_module_unloading) cuda_module_unloading(about->context, about->module);
    if (id == cupti_context_ending) cuda_module_unloading(about->context, NULL);
}

static void on_event(void *unused, int domain, uint32_t id, const void *about) {
    (void)unused;
    int programs_errno = errno;
    if (domain == cupti_driver_domain) on_call(id, about);
    if (domain == cupti_resource_domain) on_resource(id, about);
    errno = programs_errno;
}

// Starting.

static int find_loaded_cupti(struct dl_phdr_info *info, size_t size, void *path) {
    (void)size;
    if (!strstr(info->dlpi_name, "/libcupti")) return 0;
    *(char **)path = strdup(info->dlpi_name);
    return 1;
}

// A second copy of CUPTI would contend with one that the program has loaded. If it has none, the
// command has listed those that serve this driver.
static void *open_cupti(void) {
    const char *listed = getenv("KERNMETER_CAPTURE_CUPTI");
    char *paths = NULL, *rest;
    if (!dl_iterate_phdr(find_loaded_cupti, &paths) && listed) paths = strdup(listed);
    void *library = NULL;
    for (char *path = paths ? strtok_r(paths, "\n", &rest) : NULL; path && !library; path = strtok_r(NULL, "\n", &rest)) library = dlopen(path, RTLD_NOW);
    free(paths);
    return library;
}

// bind_functions returns the name of one that is missing, or NULL.
static const char *bind_functions(void *driver, void *profiler) {
#define BIND_NEWER(ours, theirs, params) cu.ours = dlsym(driver, #theirs);
#define BIND_DRIVER(ours, theirs, params) if (!(cu.ours = dlsym(driver, #theirs))) return #theirs;
#define BIND_CUPTI(ours, theirs, params) if (!(cupti.ours = dlsym(profiler, #theirs))) return #theirs;
    CU_NEWER_FUNCTIONS(BIND_NEWER)
    CU_FUNCTIONS(BIND_DRIVER)
    CUPTI_FUNCTIONS(BIND_CUPTI)
    return NULL;
}

static int start_following(void) {
#define NUMBER(name, number) number,
    static const uint32_t calls[] = {CU_CALLS(NUMBER)}, resources[] = {cupti_module_loaded, cupti_module_unloading, cupti_context_ending};
    int result = cupti.subscribe(&subscriber, on_event, NULL);
    if (result != 0) return result;
    // An older CUPTI refuses the newest calls, which the programs of its time do not make.
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) cupti.enable_callback(1, subscriber, cupti_driver_domain, calls[i]);
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++) cupti.enable_callback(1, subscriber, cupti_resource_domain, resources[i]);
    result = cuda_start_times();
    if (result != 0) cupti.unsubscribe(subscriber);
    return result;
}

static void start(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), *profiler = open_cupti();
    if (!driver || !profiler) {
        const char *why = getenv("KERNMETER_CAPTURE_NO_CUPTI");
        km_note("CUDA's kernels are left out, since that needs CUPTI: %s", why && driver ? why : "it or the driver could not be loaded");
        return;
    }
    const char *missing = bind_functions(driver, profiler), *name = "an unknown error";
    if (missing) {
        km_note("CUDA's kernels are left out, since the driver or CUPTI is too old: it lacks %s", missing);
        return;
    }
    int result = start_following();
    if (result == 0) {
        atexit(cuda_stop_times);
        look_at_new_libraries();
    } else if (result == cupti_has_subscriber) {
        km_note("CUDA's kernels are left out, since the program or another profiler uses CUPTI, which serves one at a time");
    } else {
        cupti.result_name(result, &name);
        km_note("CUDA's kernels are left out, since CUPTI did not start: %s", name);
    }
}

// It reports success whatever happens, so that the program runs on.
KM_EXPORT int InitializeInjection(void) {
    static bool started;
    if (km_start() && !__atomic_exchange_n(&started, true, __ATOMIC_RELAXED)) start();
    return 1;
}

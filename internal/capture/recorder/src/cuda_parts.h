// What the files of the CUDA part share. cuda_inject.c takes CUPTI's callbacks, and calls the rest.
#ifndef KERNMETER_CUDA_PARTS_H
#define KERNMETER_CUDA_PARTS_H

#include "cuda_api.h"
#include "recorder.h"

// cuda_cubin.c reads what a cubin says of its kernels and variables.

typedef struct {
    unsigned offset, size;
} cuda_param;

typedef struct {
    char *name;
    cuda_param *params;
    unsigned param_count, param_bytes;
} cuda_entry;

typedef struct {
    char *name;
    size_t size;
    char *initial; // NULL for zeros
    bool constant;
} cuda_variable;

typedef struct cuda_cubin {
    uint64_t digest; // from km_save_code
    cuda_entry *entries;
    cuda_variable *variables;
    size_t entry_count, variable_count;
} cuda_cubin;

// cuda_read_cubin leaves out whatever it cannot read.
void cuda_read_cubin(cuda_cubin *cubin, const char *bytes, size_t size);
const cuda_entry *cuda_find_entry(const cuda_cubin *cubin, const char *name);

// cuda_modules.c knows which cubin a function came from.

// A cuda_function is a kernel in one context. Cubin and entry are NULL if its code is not known.
typedef struct {
    km_kernel *kernel;
    cu_handle module;
    const cuda_cubin *cubin;
    const cuda_entry *entry;
} cuda_function;

void cuda_module_loaded(cu_handle context, const cupti_module *module);
void cuda_module_unloading(cu_handle context, const cupti_module *module); // NULL for all of a context's
// cuda_module_named gives its handle to the module that this thread has just loaded.
void cuda_module_named(cu_handle module);
// cuda_find_function takes a CUfunction or a CUkernel, and its name or NULL.
bool cuda_find_function(cuda_function *found, cu_handle handle, cu_handle context, const char *name);
// cuda_kernel_named returns the latest kernel of a name, for a launch that no callback showed.
km_kernel *cuda_kernel_named(const char *name);

// cuda_times.c gives each kernel its times, from CUPTI's activity records.

int cuda_start_times(void); // returns CUPTI's result
void cuda_stop_times(void);
void cuda_flush_times(void);
// cuda_hold_times keeps other threads from flushing, or lets them again.
void cuda_hold_times(bool hold);
// cuda_expect_time says whose time a call to the driver will bring, and the km_number of its recording.
void cuda_expect_time(uint32_t correlation, km_kernel *kernel, unsigned recording);

// cuda_memory.c knows what an address points into.

typedef struct {
    uint64_t start, size;
    uint64_t slack; // so much of it may be more than the program asked for
    bool on_host, managed;
    bool freed; // by the program's own allocator, which still holds the memory
} cuda_range;

// cuda_find_range also takes an address just past the end of a range, unless another starts there.
bool cuda_find_range(cuda_range *found, uint64_t address);
// cuda_follow_allocators looks for a framework's allocator among the libraries that are new.
void cuda_follow_allocators(void);
// cuda_memory_released takes a size of 0 for a whole allocation.
void cuda_memory_released(uint64_t start, uint64_t size);

// cuda_handles.c remembers the tensor maps and textures that the program has made.

enum { CUDA_TENSOR_MAP_SIZE = 128 };

void cuda_tensor_map_made(const cu_tensor_map_call *call);
// cuda_describe_tensor_map adds the member "tensor_map", if the bytes are those of one that is remembered.
void cuda_describe_tensor_map(km_recording *r, const void *bytes);
void cuda_texture_made(uint64_t handle);
bool cuda_is_texture(uint64_t word);

// cuda_record.c records one launch, and cuda_data.c the arguments, variables and memory of it.

typedef struct {
    cuda_function function;
    cu_handle context, stream;
    unsigned grid[3], block[3], shared;
    unsigned cluster[3]; // all 0 unless the launch gives it
    bool cooperative, in_graph;
    void **params, **extra; // one of them holds the arguments
} cuda_launch;

km_shape cuda_shape(const unsigned grid[3], const unsigned block[3], unsigned shared);
// cuda_record_before returns NULL unless it has saved all that a launch starts from. Then
// cuda_record_after must follow on the same thread. Other threads' launches wait in between.
km_recording *cuda_record_before(const cuda_launch *launch);
void cuda_record_after(km_recording *r, bool launched);
// cuda_pass_launch is for a launch that is not recorded.
void cuda_pass_launch(const cuda_launch *launch);
void cuda_wait_for_recording(void);
// cuda_watches_host notes a kernel that takes the host's memory, and so may wait for the host.
void cuda_watches_host(km_kernel *kernel);
// cuda_count_captures adds to the stream captures that are under way, and returns their number.
int cuda_count_captures(int change);

// cuda_copy_arguments returns the function's param_bytes in memory from malloc, or NULL.
char *cuda_copy_arguments(const cuda_launch *launch);

// The device must be idle for these. cuda_save_before returns NULL if the recording has failed.
typedef struct cuda_data cuda_data;
cuda_data *cuda_save_before(km_recording *r, const cuda_launch *launch);
void cuda_save_after(cuda_data *data);
void cuda_free_data(cuda_data *data);

// cuda_graphs.c records the kernels that run only in graphs.

void cuda_graph_instantiated(cu_handle executable, cu_handle graph, cu_handle context);
void cuda_graph_launched(cu_handle executable, cu_handle stream);
void cuda_graph_destroyed(cu_handle executable);

// cuda_imports.c redirects the calls that one library makes to another.

typedef struct {
    const char *name;
    void *replacement;
    void *original; // set before any call is redirected
} cuda_import;

// cuda_redirect goes through the libraries that were loaded since it was last given this counter.
void cuda_redirect(cuda_import *imports, size_t count, unsigned long long *loads);

#endif

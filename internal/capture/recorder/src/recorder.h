// The recorder is the library that `kernmeter capture` has a program load. This header is its
// common part, which the OpenCL layer and the CUDA injection both call. It needs no SDK.
//
// The program runs once, so which launch is typical is not known until it is too late to record
// it. The recorder therefore records a few launches of each kernel, ever more rarely, and the
// command chooses among them afterwards.
//
// All that it learns goes straight to files, which outlive a crash. They are private to one
// build, and package recorder reads them. Under the folder that KERNMETER_CAPTURE names:
//
//   code/DIGEST               a source, a header or a binary
//   opencl                    is there once a loader has taken the layer
//   used                      how much of the size limit all processes have taken
//   notes                     lines for the user
//   kernel-XXXXXX/name        of one kernel in one process: its API, its code's digest, its name
//   kernel-XXXXXX/statistics  a struct km_statistics
//   kernel-XXXXXX/refused     why the latest try at recording it failed
//   kernel-XXXXXX/N/          its Nth recording: launch.json, which is written last, and for
//                             each allocation I.before and, if the launch changed it, I.after
//
// Every function may be called from any thread, and none writes to the program's streams.
#ifndef KERNMETER_RECORDER_H
#define KERNMETER_RECORDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KM_EXPORT __attribute__((visibility("default")))
#define KM_PRINTF(at) __attribute__((format(printf, at, at + 1)))

// km_start reports whether this process is being captured. Call it before all else.
bool km_start(void);

// km_note tells the user something, once the program has ended.
void km_note(const char *format, ...) KM_PRINTF(1);

// km_limit is that on the bytes of all recordings.
uint64_t km_limit(void);

// km_digest continues a digest, which starts at 0.
uint64_t km_digest(uint64_t digest, const void *bytes, size_t size);

// km_save_code stores a source or a binary unless it is there, and returns its digest, or 0.
uint64_t km_save_code(const void *bytes, size_t size);

// Statistics.

typedef struct km_kernel km_kernel;

// A km_shape has 1 in the dimensions that are not used. Block is all 0 if the runtime chooses it.
typedef struct {
    uint64_t threads[3], block[3], shared;
} km_shape;

// km_find_kernel returns the kernel with a name, as the binary has it, or NULL on failure. The api
// is "cuda" or "opencl". Code tells apart kernels of one name, and is the same in each process.
km_kernel *km_find_kernel(const char *api, const char *name, uint64_t code);

// km_launching counts a launch that is about to be made, and reports whether to record it. It
// goes on saying so until km_begin or km_refuse is called.
bool km_launching(km_kernel *kernel, const km_shape *shape);

// km_was_launched reports whether km_launching has been called for a kernel.
bool km_was_launched(km_kernel *kernel);

// km_not_launched takes back km_launching, after the runtime has refused the launch.
void km_not_launched(km_kernel *kernel, const km_shape *shape);

// km_finished adds a launch's time on the device, however late. Recording is the km_number of
// the launch's recording, or 0. A launch that km_launching never saw, as in a graph, counts too.
void km_finished(km_kernel *kernel, const km_shape *shape, uint64_t ns, unsigned recording);

// km_refuse says why a launch cannot be recorded. The user sees it if no other launch was.
void km_refuse(km_kernel *kernel, const char *format, ...) KM_PRINTF(2);

// Recording one launch: km_begin, km_memory for each pointer, km_save_before, the launch itself,
// km_save_after, and km_end. In between, km_json and its kin describe it. After km_fail or an error,
// the other calls do nothing.

typedef struct km_recording km_recording;

// km_begin waits for any other thread's recording, and returns NULL on failure. Call km_end from the same thread.
km_recording *km_begin(km_kernel *kernel);
unsigned km_number(const km_recording *r);

// A km_reader copies all of an allocation to the host, and reports whether it could.
typedef bool km_reader(void *context, uint64_t handle, void *to, uint64_t size);

// km_memory returns the index of the allocation with this handle, and adds it if it is new.
// Members is more of the JSON for its recorder.Memory, such as "\"constant\":true", or NULL.
int km_memory(km_recording *r, uint64_t handle, uint64_t size, const char *members);

// These two report whether the recording is still good. The device must be done with the memory.
// km_save_before may be called again, for the allocations that were added since.
bool km_save_before(km_recording *r, km_reader *read, void *context);
bool km_save_after(km_recording *r, km_reader *read, void *context);

// These append to launch.json, which is a recorder.Launch. Its braces and "memory" are supplied.
// End each member and each element with a comma: one before a closing bracket is dropped.
void km_json(km_recording *r, const char *format, ...) KM_PRINTF(2);
void km_json_text(km_recording *r, const char *key, const char *text);
void km_json_bytes(km_recording *r, const char *key, const void *bytes, size_t size);

// km_fail gives up the recording, as km_refuse does.
void km_fail(km_recording *r, const char *format, ...) KM_PRINTF(2);

// km_good reports whether nothing has failed so far.
bool km_good(const km_recording *r);

// km_end keeps the recording if it is good, and frees r.
void km_end(km_recording *r);

#endif

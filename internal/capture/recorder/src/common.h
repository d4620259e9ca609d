// What the files of the common part share. The OpenCL and CUDA parts need only recorder.h.
#ifndef KERNMETER_COMMON_H
#define KERNMETER_COMMON_H

#include <pthread.h>

#include "recorder.h"

enum {
    KM_TIME_BUCKETS = 512, // eight for each power of two
    KM_SHAPES = 32,        // further ones count only in the totals
    KM_RECORDINGS = 64,
    KM_KEPT = 3, // recordings of one kernel: its first, and its last two
};

typedef struct {
    uint64_t launches, ns;
} km_total;

// Package recorder reads this from the file that it is mapped to.
struct km_statistics {
    uint64_t started;
    km_total finished;
    km_total times[KM_TIME_BUCKETS];
    struct {
        km_shape shape;
        km_total total;
    } shapes[KM_SHAPES];
    uint64_t recorded_ns[KM_RECORDINGS];
};

struct km_kernel {
    km_kernel *next, *next_in_bucket;
    char *identity; // the text of its file "name"
    char folder[16];
    bool wanted;
    struct km_statistics *statistics;

    double threads;         // of all its launches so far
    double squares;         // the sum of the squares of each launch's threads
    double due;             // the value of threads from which it is recorded again
    double latest_threads;  // of the latest launch
    double largest_threads; // among those that were recorded
    bool outgrown;          // the launch in hand is much larger than those
    bool was_refused;
    unsigned recordings;    // begun so far
    struct {
        unsigned number;
        uint64_t bytes;
    } kept[KM_KEPT]; // oldest first
    int kept_count;
};

// The command's settings.
extern struct km_settings {
    const char *folder;
    uint64_t limit; // on the bytes of all recordings
    int top;        // how many kernels get a spec
    bool filtered;  // only some kernels are wanted
} km_settings;

// km_lock guards the list of kernels, and all that is in them.
extern pthread_mutex_t km_lock;
extern km_kernel *km_kernels;

// km_rank returns how many wanted kernels have taken longer so far. It needs km_lock.
int km_rank(const km_kernel *kernel);

// km_next_number numbers a new recording and puts off the next, or returns 0. It needs km_lock.
unsigned km_next_number(km_kernel *kernel);

// km_is_short reports whether a kept recording took much less than the mean launch. It needs km_lock.
bool km_is_short(const km_kernel *kernel, int kept);

// km_record_soon brings a kernel's next recording forward. It needs km_lock.
void km_record_soon(km_kernel *kernel);

// km_spent adds to the time that went into recording kernels once more. It needs km_lock.
void km_spent(double seconds);

double km_seconds(void);

// Files. Each name is a format for a path within the capture's folder.

int km_open(int flags, const char *name, ...) KM_PRINTF(2);
bool km_write(const void *bytes, size_t size, const char *name, ...) KM_PRINTF(3);
// km_map returns a file's bytes, which are shared with other processes, or NULL.
void *km_map(size_t size, const char *name, ...) KM_PRINTF(2);
bool km_make_folder(const char *name, ...) KM_PRINTF(1);
void km_remove_folder(const char *name, ...) KM_PRINTF(1);
bool km_make_kernel_folder(char name[16]);

// km_is_wanted asks the command whether -kernel matches a name.
bool km_is_wanted(const char *name);

#endif

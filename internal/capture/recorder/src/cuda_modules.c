// Which cubin a function came from. CUPTI hands over each cubin as it is loaded, but not with its
// CUmodule, so the two are matched by the call that loaded it, or else by the function's name.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_parts.h"

// Cubins last as long as the process. One that is loaded again and again is kept once.
typedef struct known_cubin {
    struct known_cubin *next;
    cuda_cubin cubin;
} known_cubin;

typedef struct module {
    struct module *next;
    cu_handle context, handle; // the handle is NULL until it is known
    uint32_t id;
    const cuda_cubin *cubin;
} module;

enum { CACHED_FUNCTIONS = 4096 };

// The lock is never held during a call to the driver, which calls back with its own locks held.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_cubin *cubins; // newest first
static module *modules;     // likewise
static __thread const module *just_loaded;

// An unloaded module's handles may be given out again, so each unloading starts a new era.
static unsigned long era = 1;
static struct cached_function {
    cu_handle handle, context;
    unsigned long era;
    cuda_function function;
} cache[CACHED_FUNCTIONS];

static const cuda_cubin *keep_cubin(const cupti_module *loaded, uint64_t digest) {
    known_cubin *known = cubins;
    while (known && known->cubin.digest != digest) known = known->next;
    if (!known && (known = calloc(1, sizeof *known))) {
        known->cubin.digest = digest;
        cuda_read_cubin(&known->cubin, loaded->cubin, loaded->size);
        known->next = cubins;
        cubins = known;
    }
    return known ? &known->cubin : NULL;
}

void cuda_module_loaded(cu_handle context, const cupti_module *loaded) {
    uint64_t digest = km_save_code(loaded->cubin, loaded->size);
    pthread_mutex_lock(&lock);
    const cuda_cubin *cubin = digest ? keep_cubin(loaded, digest) : NULL;
    module *m = cubin ? malloc(sizeof *m) : NULL;
    if (m) {
        *m = (module){.next = modules, .context = context, .id = loaded->id, .cubin = cubin};
        modules = m;
    }
    just_loaded = m;
    pthread_mutex_unlock(&lock);
}

void cuda_module_unloading(cu_handle context, const cupti_module *unloading) {
    pthread_mutex_lock(&lock);
    era++;
    for (module **link = &modules, *m; (m = *link);) {
        if (m->context == context && (!unloading || m->id == unloading->id)) {
            *link = m->next;
            free(m);
        } else {
            link = &m->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

void cuda_module_named(cu_handle handle) {
    pthread_mutex_lock(&lock);
    for (module *m = modules; m; m = m->next)
        if (m == just_loaded && !m->handle) m->handle = handle;
    just_loaded = NULL;
    pthread_mutex_unlock(&lock);
}

// find_code completes a function that has its module. A module that is loaded lazily is the newest
// when its first kernel is launched.
static void find_code(cuda_function *f, cu_handle context, const char *name) {
    module *found = NULL;
    for (module *m = modules; m; m = m->next) {
        bool fits = m->handle ? m->handle == f->module : !found && m->context == context;
        if (fits && cuda_find_entry(m->cubin, name)) found = m;
    }
    if (!found) return;
    found->handle = f->module;
    f->cubin = found->cubin;
    f->entry = cuda_find_entry(found->cubin, name);
}

bool cuda_find_function(cuda_function *found, cu_handle handle, cu_handle context, const char *name) {
    struct cached_function *cached = &cache[((uintptr_t)handle ^ (uintptr_t)context) * 0x9e3779b97f4a7c15 / (UINT64_MAX / CACHED_FUNCTIONS + 1)];
    pthread_mutex_lock(&lock);
    unsigned long began = era;
    bool known = cached->era == era && cached->handle == handle && cached->context == context;
    *found = known ? cached->function : (cuda_function){0};
    pthread_mutex_unlock(&lock);
    if (known) return true;

    // The runtime passes a CUkernel, which is of no context. This call loads it, as its launch would.
    cu_handle function;
    if (!cu.kernel_function || cu.kernel_function(&function, handle) != 0) function = handle;
    if (cu.function_module(&found->module, function) != 0) return false;
    if (cu.function_name && cu.function_name(&name, function) != 0) return false;
    if (!name) return false;

    pthread_mutex_lock(&lock);
    find_code(found, context, name);
    pthread_mutex_unlock(&lock);
    found->kernel = km_find_kernel("cuda", name, found->cubin ? found->cubin->digest : 0);
    if (!found->kernel) return false;
    pthread_mutex_lock(&lock);
    *cached = (struct cached_function){handle, context, began, *found};
    pthread_mutex_unlock(&lock);
    return true;
}

km_kernel *cuda_kernel_named(const char *name) {
    pthread_mutex_lock(&lock);
    const known_cubin *known = cubins;
    while (known && !cuda_find_entry(&known->cubin, name)) known = known->next;
    pthread_mutex_unlock(&lock);
    return km_find_kernel("cuda", name, known ? known->cubin.digest : 0);
}

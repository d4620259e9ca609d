// The tensor maps and textures that the program has made, which are only bytes by the time of a launch.
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "cuda_parts.h"

enum { REMEMBERED = 256, MAX_RANK = 5 };

// A map that is forgotten, or that a library made by itself, still replays as bytes with an address in them.
static struct tensor_map {
    char bytes[CUDA_TENSOR_MAP_SIZE];
    cu_tensor_map_call call; // whose pointers are stale
    uint64_t dims[MAX_RANK], strides[MAX_RANK], box[MAX_RANK], element_strides[MAX_RANK];
} maps[REMEMBERED];
static unsigned maps_made;

// The driver numbers textures and surfaces from 1.
static uint64_t lowest_texture = UINT64_MAX, highest_texture;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void cuda_tensor_map_made(const cu_tensor_map_call *call) {
    if (call->rank > MAX_RANK) return;
    struct tensor_map map = {.call = *call};
    memcpy(map.bytes, call->map, sizeof map.bytes);
    for (unsigned i = 0; i < call->rank; i++) {
        map.dims[i] = call->dims[i];
        map.box[i] = call->box[i];
        map.element_strides[i] = call->element_strides[i];
        if (i > 0) map.strides[i - 1] = call->strides[i - 1];
    }
    pthread_mutex_lock(&lock);
    maps[maps_made++ % REMEMBERED] = map;
    pthread_mutex_unlock(&lock);
}

static void describe_list(km_recording *r, const char *key, const uint64_t *numbers, unsigned count) {
    km_json(r, "\"%s\":[", key);
    for (unsigned i = 0; i < count; i++) km_json(r, "%" PRIu64 ",", numbers[i]);
    km_json(r, "],");
}

void cuda_describe_tensor_map(km_recording *r, const void *bytes) {
    struct tensor_map map = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < REMEMBERED && map.call.rank == 0; i++)
        if (memcmp(maps[i].bytes, bytes, sizeof map.bytes) == 0) map = maps[i];
    pthread_mutex_unlock(&lock);
    const cu_tensor_map_call *call = &map.call;
    if (call->rank == 0) return;
    km_json(r, "\"tensor_map\":{\"type\":%d,\"interleave\":%d,\"swizzle\":%d,\"promotion\":%d,\"fill\":%d,", call->type, call->interleave, call->swizzle,
            call->promotion, call->fill);
    describe_list(r, "dims", map.dims, call->rank);
    describe_list(r, "strides", map.strides, call->rank - 1);
    describe_list(r, "box", map.box, call->rank);
    describe_list(r, "element_strides", map.element_strides, call->rank);
    km_json(r, "},");
}

void cuda_texture_made(uint64_t handle) {
    pthread_mutex_lock(&lock);
    if (handle < lowest_texture) lowest_texture = handle;
    if (handle > highest_texture) highest_texture = handle;
    pthread_mutex_unlock(&lock);
}

bool cuda_is_texture(uint64_t word) {
    pthread_mutex_lock(&lock);
    bool made = word >= lowest_texture && word <= highest_texture;
    pthread_mutex_unlock(&lock);
    return made;
}

// The entry points of a layer, as the cl_loader_layers extension lays them down.
#include <string.h>

#include "common.h"
#include "opencl.h"

enum { MAX_SLOTS = 256, LAYER_API_VERSION = 100 };

opencl_functions cl;

KM_EXPORT cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *size_out) {
    const cl_uint version = LAYER_API_VERSION;
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (size_out) *size_out = sizeof version;
    return CL_SUCCESS;
}

KM_EXPORT cl_int clInitLayer(cl_uint slots, void *const *target, cl_uint *slots_out, void *const **table_out) {
    static void *table[MAX_SLOTS];
    // A second loader in one process goes without the layer, which has one way on.
    if (!km_start() || cl.Finish) return CL_INVALID_VALUE;
    if (slots > MAX_SLOTS) slots = MAX_SLOTS;
    memcpy(table, target, slots * sizeof *table);

#define READ(slot, result, name, params) cl.name = (result(*) params)table[slot];
    OPENCL_FUNCTIONS(READ)
    opencl_functions layer = cl;
    opencl_watch_objects(&layer);
    opencl_watch_programs(&layer);
    opencl_watch_queues(&layer);
    opencl_watch_launches(&layer);
#define WRITE(slot, result, name, params) table[slot] = table[slot] ? (void *)layer.name : NULL;
    OPENCL_FUNCTIONS(WRITE)

    *slots_out = slots;
    *table_out = table;
    km_write("", 0, "opencl");
    return CL_SUCCESS;
}

// out[i] = in[i] / 2 on int32, rounding toward zero: 8 bytes moved an element and
// next to no arithmetic, so the time is that of the memory and the launch.

// Not get_global_id, which NVIDIA works out in 32 bits.
ulong item(void) { return (ulong)get_group_id(0) * get_local_size(0) + get_local_id(0); }

// Staging through local memory gains nothing here; it shows what a
// barrier costs. Work-items past the end stay for the barrier.
kernel void halve_shared(global const int *in, global int *out, ulong n, local int *staged) {
    ulong i = item();
    if (i < n) staged[get_local_id(0)] = in[i] / 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n) out[i] = staged[get_local_id(0)];
}

kernel void halve_direct(global const int *in, global int *out, ulong n) {
    ulong i = item();
    if (i < n) out[i] = in[i] / 2;
}

// For a GPU. Each work-item moves `vectors` int4, and loads them all before it
// stores any, so that they are in flight together. The first group also takes what
// fills no int4.
#define TUNED(vectors)                                                                                 \
    kernel void halve_tuned##vectors(global const int *restrict in, global int *restrict out, ulong n) { \
        uint size = get_local_size(0), id = get_local_id(0);                                           \
        ulong i = (ulong)get_group_id(0) * size * vectors + id;                                        \
        int4 v[vectors];                                                                               \
        for (int k = 0; k < vectors; k++)                                                              \
            if (i + k * size < n / 4) v[k] = ((global const int4 *)in)[i + k * size];                  \
        for (int k = 0; k < vectors; k++)                                                              \
            if (i + k * size < n / 4) ((global int4 *)out)[i + k * size] = v[k] / 2;                   \
        if (get_group_id(0) == 0)                                                                      \
            for (ulong rest = n / 4 * 4 + id; rest < n; rest += size) out[rest] = in[rest] / 2;        \
    }

TUNED(1)
TUNED(2)
TUNED(4)

#ifdef __has_builtin
#if __has_builtin(__builtin_nontemporal_store)
#define STREAM(value, to) __builtin_nontemporal_store(value, to)
#endif
#endif
#ifndef STREAM
#define STREAM(value, to) (*(to) = (value))
#endif

// For a CPU, which runs a group as a loop on one core. Each work-item moves whole
// cache lines that follow each other, and the hint keeps the compiler from
// vectorising across work-items as well. A streaming store spares reading the line
// that it overwrites, but takes it out of the cache.
#define LINES(name, store)                                                                             \
    kernel __attribute__((vec_type_hint(int16)))                                                       \
    void name(global const int *restrict in, global int *restrict out, ulong n, uint lines) {          \
        ulong i = item() * lines * 16, end = min(i + lines * 16, n);                                   \
        for (; i + 16 <= end; i += 16) store(*(global const int16 *)(in + i) / 2, (global int16 *)(out + i)); \
        for (; i < end; i++) out[i] = in[i] / 2;                                                       \
    }

#define KEEP(value, to) (*(to) = (value))
LINES(halve_lines, KEEP)
LINES(halve_stream, STREAM)

#define I get_global_id(0)

kernel void halves(global float *low, global float *high) { high[I] += low[I]; }

kernel void overlap(global float *all, global float *high) { high[I] += 2 * all[I]; }

kernel void reverse(global const float *x, global float *y, local float *tile) {
    tile[get_local_id(0)] = x[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[I] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void sum(global const float *x, global float *total) {
    volatile global int *bits = (volatile global int *)total;
    for (int seen = *bits, was; (was = atomic_cmpxchg(bits, seen, as_int(as_float(seen) + x[I]))) != seen;) seen = was;
}

typedef struct { float gain; int shift; } Settings;

kernel void values(Settings s, float4 bias, ulong large, global int *unused, constant float4 *x, global float4 *y) {
    const int list[] = LIST;
    y[I] = x[I] * s.gain + bias + (float)(s.shift + large % 7 + list[1] + (unused != 0));
}

kernel void inner(global float *x, global float *y) { y[I] = x[I - 1] + x[I + 1]; }

kernel void copy(global float *from, global float *to) { to[I] = from[I]; }

kernel void shove(global const float *x, global float *current, global float *previous) {
    previous[I] = current[I];
    current[I] = x[I];
}

kernel void front(global const float *x, global float *y) { y[I] = x[I] / 3; }

typedef struct { float x, y; int id; } Point;

kernel void move(global Point *points, global const float *x) {
    points[I].x += x[I] / 3;
    points[I].id = I;
}

kernel void shift(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
    int2 at = (int2)(I, get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, at + 1));
}

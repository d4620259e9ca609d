#define I get_global_id(0)

kernel void drift(global float *x, global const float *v, float dt) { x[I] += dt * v[I]; }

kernel void wave(global const float *from, global float *to) { to[I] = 0.5f * from[I]; }

kernel void blank(global const float *from, global float *to) { to[I] = 0.5f * from[I]; }

kernel void interior(global const float *from, global float *to) {
    if (I >= 16) to[I] = from[I - 1] + from[I];
}

kernel void clip(global const float *from, global float *to) { to[I] = fmax(from[I], 0.1f); }

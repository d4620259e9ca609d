#define I get_global_id(0)

kernel void drift(global float *x, global const float *v, float dt) { x[I] += dt * v[I]; }

kernel void wave(global const float *from, global float *to) { to[I] = 0.5f * from[I]; }

kernel void blank(global const float *from, global float *to) { to[I] = from[I] / 4; }

kernel void never(global const float *from, global float *to) { to[I] = from[I] > 2; }

kernel void interior(global const float *from, global float *to) {
    if (I >= 16) to[I] = from[I - 1] + from[I];
}

kernel void positive(global const float *x, global float *y) {
    if (I < 4000) y[I] = fmax(x[I] - 0.5f, 0.0f);
}

kernel void third(global const float *x, global char *bytes) { ((global float *)bytes)[I] = x[I] / 3; }

kernel void cycle(global const float *x, global float *y, int work) {
    float sum = 0;
    for (int i = 0; i < work; i++) sum = sin(sum) + x[I];
    y[I] = sum;
}

kernel void clip(global const float *from, global float *to) { to[I] = fmax(from[I], 0.1f); }

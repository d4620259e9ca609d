global float factor = 1;

kernel void set(global const float *y) { factor = 3 + y[0]; }
kernel void use(global float *y) { y[get_global_id(0)] *= factor; }
kernel void direct(global float *y, global const float *values) { y[get_global_id(0)] += values[get_global_id(0)]; }
kernel void indirect(global float *y, global const ulong *table) { y[get_global_id(0)] += ((global float *)table[0])[get_global_id(0)]; }

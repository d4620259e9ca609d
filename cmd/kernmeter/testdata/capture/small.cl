kernel void loaded(global float *y) { y[get_global_id(0)] += 1; }
kernel void twice(global float *y) { y[get_global_id(0)] *= 2; }
kernel void gated(global float *y) { y[get_global_id(0)] -= 3; }
kernel void greet(void) { printf("hello from the device\n"); }

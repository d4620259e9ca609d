#include "lib/offset.h"

kernel void scale(float a, global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + offset();
}

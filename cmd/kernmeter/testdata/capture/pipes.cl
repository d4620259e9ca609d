kernel void produce(global const float *x, write_only pipe float p) {
    for (int i = 0; i < 4096; i++) write_pipe(p, &x[i]);
}

kernel void consume(read_only pipe float p, global float *y) {
    for (int i = 0; i < 4096; i++) read_pipe(p, &y[i]);
}

// A program for the tests of capture. Its first argument names what it does.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { N = 4096 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_int status;

static void check(cl_int got, int line) {
    if (got == CL_SUCCESS) return;
    fprintf(stderr, "program.c:%d: status %d\n", line, got);
    exit(99);
}
#define CHECK(call) check(call, __LINE__)

static void complain(const char *text, const void *info, size_t size, void *data) { printf("the runtime complains: %s\n", text); }

static char *read_file(const char *name) {
    static char text[1 << 14];
    FILE *file = fopen(name, "r");
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return text;
}

static cl_program from_text(const char *text) { return clCreateProgramWithSource(context, 1, &text, NULL, &status); }

static cl_program build(const char *file, const char *options) {
    cl_program program = from_text(read_file(file));
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
}

static cl_mem floats(int seed, cl_mem_flags flags) {
    float values[N];
    for (int i = 0; i < N; i++) values[i] = seed ? (float)((i * 7919 + seed) % 1009) / 1009 : 0;
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR | flags, sizeof values, values, &status);
}

static void print_sum(cl_mem buffer) {
    float values[N], sum = 0;
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    for (int i = 0; i < N; i++) sum += values[i];
    printf("sum %.3f\n", sum);
}

typedef struct {
    size_t size;
    const void *value;
} argument;
#define ARG(value) {sizeof(value), &(value)}
#define KERNEL(program, name, ...) kernel_with(program, name, (argument[]){__VA_ARGS__, {0}})

static cl_kernel kernel_with(cl_program program, const char *name, const argument *args) {
    cl_kernel kernel = clCreateKernel(program, name, &status);
    CHECK(status);
    for (cl_uint i = 0; args[i].size; i++) CHECK(clSetKernelArg(kernel, i, args[i].size, args[i].value));
    return kernel;
}

static void launch(cl_kernel kernel, size_t threads, size_t block) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &threads, block ? &block : NULL, 0, NULL, NULL));
}

// After a small warm-up it loops over one launch, which leaves its output as it finds it.
static void scale(int launches) {
    cl_mem x = floats(1, 0), y = floats(0, 0);
    float a = 0.1f;
    int few = 64, n = N;
    cl_program program = build("scale.cl", "-I include -D OFFSET=3");
    launch(KERNEL(program, "scale", ARG(a), ARG(x), ARG(y), ARG(few)), few, 64);
    cl_kernel kernel = KERNEL(program, "scale", ARG(a), ARG(x), ARG(y), ARG(n));
    // A launch that is refused does not count.
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1 << 30}, (size_t[]){1 << 30}, 0, NULL, NULL);
    for (int i = 1; i <= launches; i++) {
        launch(kernel, N, 64);
        if (i % 1000 == 0) CHECK(clFinish(queue));
    }
    print_sum(y);
}

static void arguments(void) {
    cl_program program = build("kinds.cl", "-DLIST={1,2} -cl-std=CL3.0");
    cl_mem x = floats(1, CL_MEM_HOST_NO_ACCESS), y = floats(2, 0), total = floats(0, 0), none = NULL;
    cl_buffer_region halves[] = {{0, 2 * N}, {2 * N, 2 * N}};
    cl_mem low = clCreateSubBuffer(y, 0, CL_BUFFER_CREATE_TYPE_REGION, &halves[0], &status);
    cl_mem high = clCreateSubBuffer(y, 0, CL_BUFFER_CREATE_TYPE_REGION, &halves[1], &status);
    launch(KERNEL(program, "halves", ARG(low), ARG(high)), N / 2, 0);
    launch(KERNEL(program, "overlap", ARG(y), ARG(high)), N / 2, 32);
    launch(KERNEL(program, "reverse", ARG(x), ARG(y), {64 * sizeof(float), NULL}), N, 64);
    launch(KERNEL(program, "sum", ARG(x), ARG(total)), N, 16);

    struct {
        float gain;
        int shift;
    } settings = {1.5f, 2};
    cl_float4 bias = {{1, -0.0f, 1e-20f, 4}};
    cl_ulong large = -2;
    launch(KERNEL(program, "values", ARG(settings), ARG(bias), ARG(large), ARG(none), ARG(x), ARG(y)), N / 4, 16);

    cl_kernel inner = KERNEL(program, "inner", ARG(x), ARG(y));
    for (int i = 0; i < 40; i++) CHECK(clEnqueueNDRangeKernel(queue, inner, 1, (size_t[]){64}, (size_t[]){N - 128}, (size_t[]){64}, 0, NULL, NULL));

    cl_mem twin = floats(1, 0);
    launch(KERNEL(program, "copy", ARG(x), ARG(twin)), N, 64);

    launch(KERNEL(program, "shove", ARG(x), ARG(twin), ARG(total)), N, 64);

    float garbage[N];
    for (int i = 0; i < N; i++) garbage[i] = 1e20f * i;
    cl_mem unset = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof garbage, garbage, &status);
    launch(KERNEL(program, "front", ARG(x), ARG(unset)), N / 2, 64);

    struct {
        float x, y;
        int id;
    } points[N] = {{1, 2, 3}};
    cl_mem list = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof points, points, &status);
    launch(KERNEL(program, "move", ARG(list), ARG(x)), N, 64);

    cl_image_desc sizes = {CL_MEM_OBJECT_IMAGE2D, 64, 16};
    cl_uchar pixels[N];
    for (int i = 0; i < N; i++) pixels[i] = i * 7;
    cl_mem from = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, &sizes, pixels, &status);
    cl_mem to = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &sizes, NULL, &status);
    cl_sampler sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, &status);
    CHECK(clEnqueueNDRangeKernel(queue, KERNEL(program, "shift", ARG(from), ARG(sampler), ARG(to)), 2, NULL, (size_t[]){64, 16}, NULL, 0, NULL, NULL));
    print_sum(y);
}

// Data as simulations have it: small steps, and zeros at the start.
static void steps(void) {
    cl_program program = build("steps.cl", NULL);
    cl_mem x = floats(1, 0), v = floats(2, 0), zeros = floats(0, 0), y = floats(0, 0);
    float dt = 1e-6f;
    launch(KERNEL(program, "drift", ARG(x), ARG(v), ARG(dt)), N, 64);
    launch(KERNEL(program, "blank", ARG(zeros), ARG(y)), N, 64);
    launch(KERNEL(program, "never", ARG(x), ARG(y)), N, 64);
    launch(KERNEL(program, "wave", ARG(zeros), ARG(y)), N, 64);
    for (int i = 0; i < 20; i++) launch(KERNEL(program, "wave", ARG(x), ARG(y)), N, 64);
    launch(KERNEL(program, "interior", ARG(x), ARG(y)), N, 64);
    cl_mem halved = floats(0, 0), bytes = floats(0, 0);
    launch(KERNEL(program, "positive", ARG(x), ARG(halved)), N, 64);
    launch(KERNEL(program, "third", ARG(x), ARG(bytes)), N, 64);
    for (int i = 1; i <= 90; i++) {
        int work = i % 3 ? 1 : 2000;
        launch(KERNEL(program, "cycle", ARG(x), ARG(y), ARG(work)), N, 64);
        CHECK(clFinish(queue));
    }
    launch(KERNEL(program, "clip", ARG(x), ARG(x)), N, 64);
    print_sum(y);
}

static void *launch_from_thread(void *program) {
    cl_command_queue own = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    cl_mem y = floats(1, 0);
    cl_kernel kernel = KERNEL(program, "twice", ARG(y));
    for (int i = 0; i < 25; i++) CHECK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, (size_t[]){N}, NULL, 0, NULL, NULL));
    CHECK(clFinish(own));
    return NULL;
}

static void given(const char *text, const char *options) {
    cl_program program = from_text(text);
    cl_mem y = floats(1, 0);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    launch(KERNEL(program, "given", ARG(y)), N, 64);
    print_sum(y);
}

// Programs that are linked or loaded, threads, and a launch that waits for the host.
static void builds(void) {
    cl_program header = from_text("float more(float x);"), parts[] = {
        from_text("#include \"sub/more.h\"\nkernel void linked(global float *y) { y[get_global_id(0)] = more(y[get_global_id(0)]); }"),
        from_text("float more(float x) { return x + STEP; }")};
    CHECK(clCompileProgram(parts[0], 0, NULL, NULL, 1, &header, (const char *[]){"sub/more.h"}, NULL, NULL));
    CHECK(clCompileProgram(parts[1], 0, NULL, "-DSTEP=2", 0, NULL, NULL, NULL, NULL));
    cl_mem y = floats(1, 0);
    launch(KERNEL(clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &status), "linked", ARG(y)), N, 64);

    cl_program program = build("small.cl", NULL);
    size_t size;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program loaded = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status);
    CHECK(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL));
    launch(KERNEL(loaded, "loaded", ARG(y)), N, 64);

    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, launch_from_thread, program);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);

    cl_event gate = clCreateUserEvent(context, &status), event;
    CHECK(clEnqueueNDRangeKernel(queue, KERNEL(program, "gated", ARG(y)), 1, NULL, (size_t[]){N}, NULL, 1, &gate, &event));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    print_sum(y);

    cl_ulong flags, start;
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    printf("queue %d, profiling %d\n", (int)flags, clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));

    launch(KERNEL(program, "greet", {0}), 1, 1);
    CHECK(clFinish(queue));
}

// What a replay cannot know: a variable of the program's, and a pointer within a buffer.
static void hidden(void) {
    cl_program program = build("hidden.cl", "-cl-std=CL3.0");
    cl_mem y = floats(1, 0);
    launch(KERNEL(program, "set", ARG(y)), 1, 1);
    launch(KERNEL(program, "use", ARG(y)), N, 64);
    float *values = clSVMAlloc(context, CL_MEM_READ_WRITE, N * sizeof(float), 0), **table = clSVMAlloc(context, CL_MEM_READ_WRITE, 8, 0);
    CHECK(clEnqueueSVMMemFill(queue, values, &(float){1}, sizeof(float), N * sizeof(float), 0, NULL, NULL));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, table, &values, 8, 0, NULL, NULL));
    cl_kernel direct = KERNEL(program, "direct", ARG(y)), indirect = KERNEL(program, "indirect", ARG(y));
    CHECK(clSetKernelArgSVMPointer(direct, 1, values + N / 2));
    CHECK(clSetKernelArgSVMPointer(indirect, 1, table));
    launch(direct, N / 2, 64);
    launch(indirect, N, 64);
    print_sum(y);
}

static void pipes(void) {
    cl_program program = build("pipes.cl", "-cl-std=CL2.0");
    cl_mem x = floats(1, 0), y = floats(0, 0), pipe = clCreatePipe(context, 0, sizeof(float), N, NULL, &status);
    launch(KERNEL(program, "produce", ARG(x), ARG(pipe)), 1, 1);
    launch(KERNEL(program, "consume", ARG(pipe), ARG(y)), 1, 1);
    print_sum(y);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

int main(int count, char **words) {
    double start = seconds();
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, complain, NULL, &status);
    queue = clCreateCommandQueue(context, device, 0, &status);
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *job = words[1];
    if (!strcmp(job, "arguments")) arguments();
    if (!strcmp(job, "steps")) steps();
    if (!strcmp(job, "given")) given(read_file("given.cl"), getenv("OPTIONS"));
    if (!strcmp(job, "builds")) builds();
    if (!strcmp(job, "hidden")) hidden();
    if (!strcmp(job, "pipes")) pipes();
    if (!strcmp(job, "scale")) scale(atoi(words[2]));
    if (count > 3 && !strcmp(words[3], "crash")) raise(SIGKILL);
    if (count > 3 && !strcmp(words[3], "usage")) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%f s, %ld KiB\n", seconds() - start, usage.ru_maxrss);
    }
    return 0;
}

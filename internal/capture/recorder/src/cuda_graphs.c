// Kernels that run only in graphs. Nothing can come between the nodes of a graph without changing it,
// so such a kernel is recorded with the memory as the graph's first run left it, for both before and
// after. That replays if the graph has kept the kernel's inputs and outputs, and fails to otherwise.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_parts.h"

// A node is a kernel's last launch in a graph, whose data is the likeliest to be left.
typedef struct node {
    struct node *next;
    cu_handle executable;
    cuda_launch launch;
    char *arguments;
} node;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static node *waiting; // for their graphs' first runs

static bool read_node(cuda_launch *launch, cu_handle handle, cu_handle context) {
    cu_node given;
    if (!cu.node_params || cu.node_params(handle, &given) != 0) return false;
    *launch = (cuda_launch){.context = context, .shared = given.shared, .in_graph = true, .params = given.params, .extra = given.extra};
    memcpy(launch->grid, given.grid, sizeof given.grid);
    memcpy(launch->block, given.block, sizeof given.block);
    cu_attribute attribute = {0};
    if (cu.node_attribute(handle, cu_launch_cluster, attribute.value) == 0) memcpy(launch->cluster, attribute.value, sizeof launch->cluster);
    launch->cooperative = cu.node_attribute(handle, cu_launch_cooperative, attribute.value) == 0 && attribute.value[0];
    return cuda_find_function(&launch->function, given.function ? given.function : given.kernel, context, NULL);
}

static void add_kernel(node **nodes, const cuda_launch *launch) {
    node *n = *nodes;
    while (n && n->launch.function.kernel != launch->function.kernel) n = n->next;
    if (!n && (n = calloc(1, sizeof *n))) {
        n->next = *nodes;
        *nodes = n;
    }
    if (!n) return;
    free(n->arguments);
    n->launch = *launch;
    n->arguments = cuda_copy_arguments(launch);
}

static void add_kernels(node **nodes, cu_handle graph, cu_handle context) {
    size_t count = 0;
    cu_handle *handles = cu.graph_nodes(graph, NULL, &count) == 0 && count > 0 ? calloc(count, sizeof *handles) : NULL;
    if (!handles || cu.graph_nodes(graph, handles, &count) != 0) count = 0;
    for (size_t i = 0; i < count; i++) {
        int type;
        cu_handle child;
        cuda_launch launch;
        if (cu.node_type(handles[i], &type) != 0) continue;
        if (type == cu_graph_node && cu.node_graph(handles[i], &child) == 0) add_kernels(nodes, child, context);
        if (type == cu_kernel_node && read_node(&launch, handles[i], context)) add_kernel(nodes, &launch);
    }
    free(handles);
}

void cuda_graph_instantiated(cu_handle executable, cu_handle graph, cu_handle context) {
    node *nodes = NULL;
    add_kernels(&nodes, graph, context);
    pthread_mutex_lock(&lock);
    for (node *n; (n = nodes); waiting = n) {
        nodes = n->next;
        n->executable = executable;
        n->next = waiting;
    }
    pthread_mutex_unlock(&lock);
}

static node *take_node(cu_handle executable) {
    pthread_mutex_lock(&lock);
    node **link = &waiting;
    while (*link && (*link)->executable != executable) link = &(*link)->next;
    node *n = *link;
    if (n) *link = n->next;
    pthread_mutex_unlock(&lock);
    return n;
}

void cuda_graph_launched(cu_handle executable, cu_handle stream) {
    for (node *n; (n = take_node(executable)); free(n->arguments), free(n)) {
        cuda_launch *launch = &n->launch;
        km_shape shape = cuda_shape(launch->grid, launch->block, launch->shared);
        // A launch of its own makes a better recording.
        if (!n->arguments || km_was_launched(launch->function.kernel) || !km_launching(launch->function.kernel, &shape)) continue;
        size_t size = launch->function.entry->param_bytes;
        launch->extra = (void *[]){(void *)cu_extra_buffer, n->arguments, (void *)cu_extra_size, &size, NULL};
        launch->params = NULL;
        launch->stream = stream;
        km_recording *r = cuda_record_before(launch);
        if (r) cuda_record_after(r, true);
    }
}

void cuda_graph_destroyed(cu_handle executable) {
    for (node *n; (n = take_node(executable)); free(n)) free(n->arguments);
}

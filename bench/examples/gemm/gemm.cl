// gemm.h, in OpenCL C.
#define KERNEL kernel
#define GLOBAL global
#define SHARED local
#define THREAD (int)get_local_id(0)
#define BLOCK_X get_group_id(0)
#define BLOCK_Y get_group_id(1)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#include "gemm.h"

// Compiles only if src/cuda_api.h agrees with the real headers of CUDA and CUPTI.
#include <cuda.h>
#include <cupti.h>

#include <type_traits>

#include "../src/cuda_api.h"

#define SAME_CONSTANT(ours, theirs, value) static_assert((int)ours == (int)theirs, #theirs);
#define SAME_CALL(name, number) static_assert(number == CUPTI_DRIVER_TRACE_CBID_##name, #name);
CU_CONSTANTS(SAME_CONSTANT)
CU_CALLS(SAME_CALL)

// Types are alike if a call passes them alike. What a pointer leads to has one size on both sides, unless
// ours is void, or one of those that the fields below are checked for.
template <class T> constexpr bool is_whole = std::is_integral_v<T> || std::is_enum_v<T>;
template <class A, class B> constexpr bool alike(A *, B *);
template <class... A, class... B, class RA, class RB> constexpr bool alike(RA (*)(A...), RB (*)(B...)) {
    return alike((RA *)nullptr, (RB *)nullptr) && (alike((A *)nullptr, (B *)nullptr) && ...);
}
template <class A, class B> constexpr bool alike(A *, B *) {
    if constexpr (std::is_void_v<A>) {
        return true;
    } else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
        return alike(A(), B());
    } else if constexpr (std::is_class_v<A> || std::is_union_v<B>) {
        return std::is_class_v<B> || std::is_union_v<B>;
    } else {
        return is_whole<A> && is_whole<B> && sizeof(A) == sizeof(B);
    }
}
#define SAME_FUNCTION(ours, theirs, params) static_assert(alike((int(*) params) nullptr, (decltype(&theirs)) nullptr), #theirs);
CU_FUNCTIONS(SAME_FUNCTION)
CU_NEWER_FUNCTIONS(SAME_FUNCTION)
CUPTI_FUNCTIONS(SAME_FUNCTION)

#define SAME(Ours, ours, Theirs, theirs) \
    static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && sizeof(Ours::ours) == sizeof(((Theirs *)0)->theirs), #Theirs "." #theirs);
#define SAME_SIZES(Ours, ours, Theirs, theirs)                                                                                         \
    static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs##X) && offsetof(Ours, ours) + 4 == offsetof(Theirs, theirs##Y) &&   \
                      offsetof(Ours, ours) + 8 == offsetof(Theirs, theirs##Z), #Theirs "." #theirs);
#define SAME_SHAPE(Ours, Theirs)             \
    SAME_SIZES(Ours, grid, Theirs, gridDim)   \
    SAME_SIZES(Ours, block, Theirs, blockDim) \
    SAME(Ours, shared, Theirs, sharedMemBytes)

static_assert(sizeof(cu_attribute) == sizeof(CUlaunchAttribute) && sizeof(cu_node) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
SAME(cu_attribute, id, CUlaunchAttribute, id)
SAME(cu_attribute, value, CUlaunchAttribute, value)

SAME_SHAPE(cu_config, CUlaunchConfig)
SAME(cu_config, stream, CUlaunchConfig, hStream)
SAME(cu_config, attributes, CUlaunchConfig, attrs)
SAME(cu_config, attribute_count, CUlaunchConfig, numAttrs)

SAME_SHAPE(cu_node, CUDA_KERNEL_NODE_PARAMS_v2)
SAME(cu_node, function, CUDA_KERNEL_NODE_PARAMS_v2, func)
SAME(cu_node, params, CUDA_KERNEL_NODE_PARAMS_v2, kernelParams)
SAME(cu_node, extra, CUDA_KERNEL_NODE_PARAMS_v2, extra)
SAME(cu_node, kernel, CUDA_KERNEL_NODE_PARAMS_v2, kern)

#define SAME_LAUNCH(Theirs)                        \
    SAME_SHAPE(cu_launch_call, Theirs)             \
    SAME(cu_launch_call, function, Theirs, f)      \
    SAME(cu_launch_call, stream, Theirs, hStream)  \
    SAME(cu_launch_call, params, Theirs, kernelParams)
SAME_LAUNCH(cuLaunchKernel_params)
SAME_LAUNCH(cuLaunchKernel_ptsz_params)
SAME_LAUNCH(cuLaunchCooperativeKernel_params)
SAME_LAUNCH(cuLaunchCooperativeKernel_ptsz_params)
SAME(cu_launch_call, extra, cuLaunchKernel_params, extra)

SAME(cu_launch_ex_call, config, cuLaunchKernelEx_params, config)
SAME(cu_launch_ex_call, function, cuLaunchKernelEx_params, f)
SAME(cu_launch_ex_call, params, cuLaunchKernelEx_params, kernelParams)
SAME(cu_launch_ex_call, extra, cuLaunchKernelEx_params, extra)

SAME(cu_tensor_map_call, map, cuTensorMapEncodeTiled_params, tensorMap)
SAME(cu_tensor_map_call, type, cuTensorMapEncodeTiled_params, tensorDataType)
SAME(cu_tensor_map_call, rank, cuTensorMapEncodeTiled_params, tensorRank)
SAME(cu_tensor_map_call, dims, cuTensorMapEncodeTiled_params, globalDim)
SAME(cu_tensor_map_call, strides, cuTensorMapEncodeTiled_params, globalStrides)
SAME(cu_tensor_map_call, box, cuTensorMapEncodeTiled_params, boxDim)
SAME(cu_tensor_map_call, element_strides, cuTensorMapEncodeTiled_params, elementStrides)
SAME(cu_tensor_map_call, interleave, cuTensorMapEncodeTiled_params, interleave)
SAME(cu_tensor_map_call, swizzle, cuTensorMapEncodeTiled_params, swizzle)
SAME(cu_tensor_map_call, promotion, cuTensorMapEncodeTiled_params, l2Promotion)
SAME(cu_tensor_map_call, fill, cuTensorMapEncodeTiled_params, oobFill)

// These calls' parameters are read as an array of words.
struct words {
    void *first, *second;
};
SAME(words, first, cuModuleLoad_params, module)
SAME(words, first, cuModuleLoadData_params, module)
SAME(words, first, cuModuleLoadDataEx_params, module)
SAME(words, first, cuModuleLoadFatBinary_params, module)
SAME(words, first, cuMemFree_v2_params, dptr)
SAME(words, first, cuMemUnmap_params, ptr)
SAME(words, second, cuMemUnmap_params, size)
SAME(words, first, cuTexObjectCreate_params, pTexObject)
SAME(words, first, cuSurfObjectCreate_params, pSurfObject)
SAME(words, first, cuStreamEndCapture_params, hStream)
SAME(words, first, cuGraphInstantiate_v2_params, phGraphExec)
SAME(words, second, cuGraphInstantiate_v2_params, hGraph)
SAME(words, first, cuGraphInstantiateWithFlags_params, phGraphExec)
SAME(words, second, cuGraphInstantiateWithFlags_params, hGraph)
SAME(words, first, cuGraphInstantiateWithParams_params, phGraphExec)
SAME(words, second, cuGraphInstantiateWithParams_params, hGraph)
SAME(words, first, cuGraphLaunch_params, hGraph)
SAME(words, second, cuGraphLaunch_params, hStream)
SAME(words, first, cuGraphExecDestroy_params, hGraphExec)

SAME(cupti_call, site, CUpti_CallbackData, callbackSite)
SAME(cupti_call, params, CUpti_CallbackData, functionParams)
SAME(cupti_call, result, CUpti_CallbackData, functionReturnValue)
SAME(cupti_call, symbol, CUpti_CallbackData, symbolName)
SAME(cupti_call, context, CUpti_CallbackData, context)
SAME(cupti_call, correlation, CUpti_CallbackData, correlationId)

SAME(cupti_resource, context, CUpti_ResourceData, context)
SAME(cupti_resource, module, CUpti_ResourceData, resourceDescriptor)
SAME(cupti_module, id, CUpti_ModuleResourceData, moduleId)
SAME(cupti_module, size, CUpti_ModuleResourceData, cubinSize)
SAME(cupti_module, cubin, CUpti_ModuleResourceData, pCubin)

#define SAME_RECORD(Theirs)                                 \
    SAME(cupti_kernel, kind, Theirs, kind)                  \
    SAME(cupti_kernel, start, Theirs, start)                \
    SAME(cupti_kernel, end, Theirs, end)                    \
    SAME_SIZES(cupti_kernel, grid, Theirs, grid)            \
    SAME_SIZES(cupti_kernel, block, Theirs, block)          \
    SAME(cupti_kernel, shared, Theirs, dynamicSharedMemory) \
    SAME(cupti_kernel, correlation, Theirs, correlationId)  \
    SAME(cupti_kernel, name, Theirs, name)
SAME_RECORD(CUpti_ActivityKernel4)
SAME_RECORD(CUpti_ActivityKernel9)

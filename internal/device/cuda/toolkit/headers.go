package toolkit

// standardHeaders stand in for the C headers that kernels commonly include and
// NVRTC lacks. It has their functions built in.
var standardHeaders = map[string]string{
	"stdint.h": `#pragma once
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t; typedef unsigned long long uint64_t;
typedef int64_t intptr_t; typedef uint64_t uintptr_t;
`,
	"cstdint": `#pragma once
#include <stdint.h>
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::size_t;
}
`,
	"limits.h": `#pragma once
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define LLONG_MAX 9223372036854775807LL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ULL
`,
	"float.h": `#pragma once
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
`,
	"math.h": `#pragma once
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#endif
#define M_PI 3.14159265358979323846
`,
	"climits": "#include <limits.h>", "cfloat": "#include <float.h>", "cmath": "#include <math.h>",
	"stddef.h": "", "cstddef": "", "stdio.h": "", "cstdio": "", "assert.h": "", "cassert": "",
	"cuda_runtime.h": "", "device_launch_parameters.h": "",
}

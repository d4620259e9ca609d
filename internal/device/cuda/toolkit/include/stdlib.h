#pragma once
#ifndef KERNMETER_LONG_LONG // a source that defines these itself may define them otherwise
typedef unsigned short ushort; typedef unsigned int uint; typedef unsigned long ulong;
#endif
#ifndef offsetof
#define offsetof(type, member) ((size_t)&((type *)0)->member)
#endif
namespace std {
using ::size_t; using ::ptrdiff_t; using ::abs;
}

#include <stdint.h>
#include <stdlib.h>
#include <limits.h>
#include <math.h>

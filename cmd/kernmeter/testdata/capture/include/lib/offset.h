#include "../unit.h"

float offset(void) { return OFFSET * UNIT; }

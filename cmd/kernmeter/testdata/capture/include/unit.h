#define UNIT 0.5f

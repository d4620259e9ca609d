// What stream.cu and stream.cl agree on; stream.go has the same figures.

#include "packet.h"

enum { PRODUCER, CONSUMER };

// The control words, which are 0 when a launch starts. Each has a line of the cache to itself.
#define LINE 32
#define ARRIVED 0                        // blocks that have started
#define TICKETS(end) (LINE * (1 + end))  // batches that an end has taken
#define TURN(slot) (LINE * (3 + (slot))) // writes plus reads of a slot that are done

// What a block leaves in `stalled` when it gives up.
#define GAVE_UP(end) (1 + end)

#define NO_BATCH 0xFFFFFFFFu

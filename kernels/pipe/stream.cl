// The producer and consumer of stream.cu, which explains them, in OpenCL 1.2. That has
// neither a clock nor a fence between work-groups, so each runtime supplies its own.
// Not all have a clock, so `patience` counts polls here.

#include "stream.h"

#ifdef ON_CPU // a work-group is one work-item, which moves a cache line at a time
#define WIDTH 16
#define LANE_NUMBERS (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define ATTRIBUTES __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(uint16)))
typedef uint16 vector;

void meet(void) {}
void fence(void) { __sync_synchronize(); }
#ifdef HAS_CYCLES
uint now(void) { return __builtin_readcyclecounter(); }
#else
uint now(void) { return 0; }
#endif
vector load(global const uint *from) { return *(global const vector *)from; }
void store(global uint *to, vector v) { *(global vector *)to = v; }

#else // NVIDIA's runtime, which takes inline PTX
#define WIDTH 4
#define LANE_NUMBERS (uint4)(0, 1, 2, 3)
#define ATTRIBUTES
typedef uint4 vector;

void meet(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
void fence(void) { asm volatile("membar.gl;" ::: "memory"); }
uint now(void) {
    uint nanos;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(nanos));
    return nanos;
}
vector load(global const uint *from) {
    uint x, y, z, w;
    asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(from));
    return (vector)(x, y, z, w);
}
void store(global uint *to, vector v) {
    asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w));
}
#endif

uint take(global uint *control, volatile global uint *stalled, uint end, uint batches, uint slots, uint patience) {
    uint ticket = atomic_inc(control + TICKETS(end));
    if (ticket >= batches) return NO_BATCH;
    volatile global uint *turn = control + TURN(ticket % slots);
    for (uint polls = 1; *turn != ticket / slots * 2 + end; polls++) {
        if (polls >= patience) atomic_cmpxchg(stalled, 0, GAVE_UP(end));
        if (polls >= patience || (polls % 64 == 0 && *stalled)) return NO_BATCH;
    }
    fence();
    return ticket;
}

void pass(global uint *control, uint ticket, uint end, uint slots) {
    fence();
    *(volatile global uint *)(control + TURN(ticket % slots)) = ticket / slots * 2 + end + 1;
}

kernel ATTRIBUTES void stream(global uint *stalled, global uint *control, global uint *ring, global uint *out, global uint *times,
                              uint count, uint batch, uint slots, uint patience) {
    local uint end, ticket;
    uint lane = get_local_id(0), step = WIDTH * get_local_size(0);
    if (lane == 0) end = atomic_inc(control + ARRIVED) % 2;
    for (;;) {
        if (lane == 0) {
            ticket = take(control, stalled, end, (count - 1) / batch + 1, slots, patience);
            if (ticket != NO_BATCH && end == PRODUCER) times[2 * ticket + PRODUCER] = now();
        }
        meet();
        uint mine = ticket;
        if (mine == NO_BATCH) break;
        global uint *slot = ring + mine % slots * batch;
        uint first = mine * batch, packets = min(batch, count - first), whole = packets / WIDTH * WIDTH;
        if (end == PRODUCER) {
            for (uint i = WIDTH * lane; i < packets; i += step) *(global vector *)(slot + i) = PAYLOAD(first + i + LANE_NUMBERS);
        } else {
            uint i = WIDTH * lane;
            for (; i + 3 * step < whole; i += 4 * step) { // loaded before any is stored, so that they are in flight together
                vector a = load(slot + i), b = load(slot + i + step), c = load(slot + i + 2 * step), d = load(slot + i + 3 * step);
                global uint *to = out + first + i;
                store(to, a), store(to + step, b), store(to + 2 * step, c), store(to + 3 * step, d);
            }
            for (; i < whole; i += step) store(out + first + i, load(slot + i));
            for (i = whole + lane; i < packets; i += get_local_size(0)) out[first + i] = ((volatile global uint *)slot)[i];
        }
        meet();
        if (lane == 0) {
            if (end == CONSUMER) times[2 * mine + CONSUMER] = now();
            pass(control, mine, end, slots);
        }
    }
}

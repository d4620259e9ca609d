// A producer and a consumer that run at once, and hand packets over in order through a
// queue much smaller than the data. A packet moves three times, as in ring.cu, but a small
// queue stays in the L2 cache, and then only the output goes to memory.
//
// The queue is a ring of slots, each for one batch of packets. A block takes a ticket, which
// names a batch and so a slot. It waits for its turn at that slot, fills or empties it, and
// passes the turn on.
//
// No launch can hang. Only a running block holds a ticket, and blocks join the two ends
// alternately as they start, so any two that are resident can finish the work. A block that
// has waited `patience` nanoseconds gives up, and with it all the others, in later launches too.

#include "stream.h"

__device__ unsigned now() {
    unsigned nanos;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(nanos));
    return nanos;
}

// A full fence costs a fifth of a handover more than acquire and release, which older cards lack.
__device__ unsigned loadAcquire(const unsigned *from) {
#if __CUDA_ARCH__ >= 700
    unsigned value;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
#else
    unsigned value = *(const volatile unsigned *)from;
    __threadfence();
#endif
    return value;
}

__device__ void storeRelease(unsigned *to, unsigned value) {
#if __CUDA_ARCH__ >= 700
    asm volatile("st.release.gpu.u32 [%0], %1;" ::"l"(to), "r"(value) : "memory");
#else
    __threadfence();
    *(volatile unsigned *)to = value;
#endif
}

// A wait reads the clock after each so many polls. Few last that long, so a kernel that was
// only preempted does not give up.
#define POLLS 256

// Returns an end's next batch once its slot is ready, or NO_BATCH.
__device__ unsigned take(unsigned *control, volatile unsigned *stalled, unsigned end, unsigned batches, unsigned slots, unsigned patience) {
    unsigned ticket = atomicAdd(control + TICKETS(end), 1);
    if (ticket >= batches) return NO_BATCH;
    unsigned since;
    for (unsigned polls = 1; loadAcquire(control + TURN(ticket % slots)) != ticket / slots * 2 + end; polls++) {
        if (polls % POLLS != 0) continue;
        if (polls == POLLS) since = now();
        else if (now() - since > patience) atomicCAS((unsigned *)stalled, 0, GAVE_UP(end));
        if (*stalled) return NO_BATCH;
    }
    return ticket;
}

// A batch is a multiple of 4 packets, and at most 4 * VECTORS for each thread.
#define VECTORS 8

extern "C" __global__ void __launch_bounds__(1024)
stream(unsigned *stalled, unsigned *control, unsigned *ring, unsigned *out, unsigned *times,
       unsigned count, unsigned batch, unsigned slots, unsigned patience) {
    __shared__ unsigned end, ticket;
    bool leader = threadIdx.x == 0;
    if (leader) end = atomicAdd(control + ARRIVED, 1) % 2;
    for (;;) {
        if (leader) ticket = take(control, stalled, end, (count - 1) / batch + 1, slots, patience);
        __syncthreads();
        unsigned mine = ticket;
        if (mine == NO_BATCH) return;
        unsigned *slot = ring + mine % slots * batch, first = mine * batch, packets = min(batch, count - first);
        uint4 v[VECTORS];
        if (end == PRODUCER) {
            if (leader) times[2 * mine + PRODUCER] = now();
#pragma unroll
            for (unsigned k = 0, i = 4 * threadIdx.x; k < VECTORS; k++, i += 4 * blockDim.x)
                if (i < packets)
                    __stcg((uint4 *)(slot + i), make_uint4(PAYLOAD(first + i), PAYLOAD(first + i + 1), PAYLOAD(first + i + 2), PAYLOAD(first + i + 3)));
        } else {
#pragma unroll
            for (unsigned k = 0, i = 4 * threadIdx.x; k < VECTORS; k++, i += 4 * blockDim.x)
                if (i < packets) v[k] = __ldcg((const uint4 *)(slot + i));
        }
        __syncthreads();
        if (leader) storeRelease(control + TURN(mine % slots), mine / slots * 2 + end + 1);
        if (end == PRODUCER) continue;

        // The slot is free before the output is written. Streaming stores leave the ring in the cache.
        if (leader) times[2 * mine + CONSUMER] = now();
#pragma unroll
        for (unsigned k = 0, i = 4 * threadIdx.x; k < VECTORS; k++, i += 4 * blockDim.x) {
            if (i + 4 <= packets) __stcs((uint4 *)(out + first + i), v[k]);
            else if (i < packets) {
                out[first + i] = v[k].x;
                if (i + 1 < packets) out[first + i + 1] = v[k].y;
                if (i + 2 < packets) out[first + i + 2] = v[k].z;
            }
        }
    }
}

// A bounded queue of packets in global memory, with the rules of an OpenCL pipe: a
// launch only writes or only reads, and its end commits what it reserved. A packet
// moves three times: into the ring, out of it, and into the output.
//
// A reservation is two atomic adds and no loop, since compare-and-swap collapses
// under thousands of blocks. The first takes room, and gives it back if there was
// too little. Only then does the second take places, so a failure leaves no hole.
// The ring has a power of two of places, so that they follow the counters through
// their overflow; capacity alone bounds the queue. When it is nearly full or empty, a small
// reservation can fail while a larger one is failing.

#include "packet.h"

struct Ticket {
    bool granted;
    unsigned place;
};

__device__ Ticket reserveWrite(unsigned *counters, int packets, int capacity, unsigned places) {
    if ((int)atomicAdd(counters + HELD, packets) > capacity - packets) {
        atomicSub(counters + HELD, packets);
        return {false, 0};
    }
    return {true, atomicAdd(counters + WRITTEN, packets) & (places - 1)};
}

__device__ Ticket reserveRead(unsigned *counters, int packets, unsigned places) {
    if ((int)atomicSub(counters + HELD, packets) < packets) {
        atomicAdd(counters + HELD, packets);
        return {false, 0};
    }
    return {true, atomicAdd(counters + READ, packets) & (places - 1)};
}

// The threads from `lane` in steps of `lanes` share the words of some packets,
// which start at word `at` of a ring of `size` words. They move four at a time
// where everything lines up.
__device__ void put(unsigned *ring, unsigned size, unsigned at, unsigned index, unsigned words, unsigned lane, unsigned lanes) {
    if ((size | at | words) % 4 == 0) {
        for (unsigned i = 4 * lane; i < words; i += 4 * lanes)
            *(uint4 *)(ring + (at + i < size ? at + i : at + i - size)) =
                make_uint4(PAYLOAD(index + i), PAYLOAD(index + i + 1), PAYLOAD(index + i + 2), PAYLOAD(index + i + 3));
    } else {
        for (unsigned i = lane; i < words; i += lanes) ring[at + i < size ? at + i : at + i - size] = PAYLOAD(index + i);
    }
}

__device__ void get(const unsigned *__restrict__ ring, unsigned size, unsigned at, unsigned *__restrict__ out, unsigned to,
                    unsigned words, bool granted, unsigned lane, unsigned lanes) {
    if (granted && (size | at | to | words) % 4 == 0) {
        for (unsigned first = 4 * lane; first < words; first += 16 * lanes) {
            uint4 v[4]; // loaded before any is stored, so that they are in flight together
#pragma unroll
            for (unsigned k = 0, i = first; k < 4; k++, i += 4 * lanes)
                if (i < words) v[k] = *(const uint4 *)(ring + (at + i < size ? at + i : at + i - size));
#pragma unroll
            for (unsigned k = 0, i = first; k < 4; k++, i += 4 * lanes)
                if (i < words) *(uint4 *)(out + to + i) = v[k];
        }
    } else {
        for (unsigned i = lane; i < words; i += lanes) out[to + i] = granted ? ring[at + i < size ? at + i : at + i - size] : EMPTY;
    }
}

extern "C" __global__ void ring_write_item(unsigned *ring, unsigned *counters, unsigned capacity, unsigned places, unsigned words,
                                           unsigned *refused, unsigned first, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    Ticket ticket = reserveWrite(counters, 1, capacity, places);
    if (ticket.granted) put(ring, places * words, ticket.place * words, (first + i) * words, words, 0, 1);
    else atomicAdd(refused, 1);
}

extern "C" __global__ void ring_read_item(const unsigned *ring, unsigned *counters, unsigned places, unsigned words,
                                          unsigned *out, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    Ticket ticket = reserveRead(counters, 1, places);
    get(ring, places * words, ticket.place * words, out, i * words, words, ticket.granted, 0, 1);
}

extern "C" __global__ void ring_write_group(unsigned *ring, unsigned *counters, unsigned capacity, unsigned places, unsigned words,
                                            unsigned *refused, unsigned first, unsigned count, unsigned share) {
    __shared__ Ticket ticket;
    unsigned start = blockIdx.x * share, packets = min(share, count - start);
    if (threadIdx.x == 0) {
        ticket = reserveWrite(counters, packets, capacity, places);
        if (!ticket.granted) atomicAdd(refused, packets);
    }
    __syncthreads();
    if (ticket.granted) put(ring, places * words, ticket.place * words, (first + start) * words, packets * words, threadIdx.x, blockDim.x);
}

extern "C" __global__ void ring_read_group(const unsigned *ring, unsigned *counters, unsigned places, unsigned words,
                                           unsigned *out, unsigned count, unsigned share) {
    __shared__ Ticket ticket;
    unsigned start = blockIdx.x * share, packets = min(share, count - start);
    if (threadIdx.x == 0) ticket = reserveRead(counters, packets, places);
    __syncthreads();
    get(ring, places * words, ticket.place * words, out, start * words, packets * words, ticket.granted, threadIdx.x, blockDim.x);
}

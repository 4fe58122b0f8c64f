/* SPDX-License-Identifier: MIT */
/**
 * @file
 * A GPU kernel's view of a stream ring, for HIP, CUDA and OpenCL C. Pass `StreamRing::device()` as
 * an argument of the kernel. A kernel that is queued for each frame needs this header only to read
 * records or to test for a failure. docs/rings.md is an introduction.
 */
#ifndef P2P_STREAM_DEVICE_H
#define P2P_STREAM_DEVICE_H

#ifndef P2P_RECORD_H
#include <p2p/record.h>
#endif

/** @cond */
/* Programs have these layouts and values compiled in, so they can only be appended to. */
enum {
    P2P_STREAM_CANCELLED = 1,
    P2P_STREAM_TIMED_OUT,
    P2P_STREAM_OVERRUN,
    P2P_STREAM_WRONG_SLOT,
    P2P_STREAM_UPSTREAM
};

/* Orders from the host. The other bits hold 1 + the number of a frame whose time is up. */
enum { P2P_STREAM_NO_MORE_FRAMES = 1, P2P_STREAM_ABORT = 2, P2P_STREAM_ORDER_BITS = 2 };

/* The host and the GPU share this in coherent host memory. */
struct p2p_stream_control {
    unsigned long orders;
    unsigned long gap[15];
    unsigned long completed;
    unsigned long waiting; /* 1 + the number of the last frame that was not there at once */
    unsigned status;
    unsigned seen;                /* the marker's value when the status was set */
    unsigned long first_sequence; /* 1 + the sequence number of frame 0, once that is released */
};

/* Only the GPU writes this while the ring runs. For a persistent kernel, the address of each
 * slot follows it. */
struct p2p_stream_state {
    unsigned long marker, records, credit, control; /* GPU addresses; the last two may be 0 */
    unsigned long acquired, released;
    unsigned long ready; /* frames below this number need no look at the marker */
    unsigned status, start, slots, next_slot;
    unsigned lag;        /* 0 in capture; in playout, the number of slots, which all start free */
    unsigned patience;   /* the rounds of polling after which a wait gives up; 0 means no limit */
    unsigned persistent; /* whether a kernel of the application takes the frames */
    unsigned unused;
};
/** @endcond */

/** The state of a stream ring in the GPU's memory. Its members are private. */
typedef struct p2p_stream_state p2p_stream;

/** @cond */
#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define P2P_DEVICE static inline
#define P2P_GLOBAL __global
#elif defined(__HIP__) || defined(__CUDACC__)
#define P2P_DEVICE static inline __device__
#define P2P_GLOBAL
#endif

#ifdef P2P_DEVICE

/* These reach memory at system scope, which OpenCL 1.2 has no words for. */
#if defined(__NV_CL_C_VERSION) || defined(__CUDA_ARCH__)
/* An acquiring load costs less here than a fence. All of these need Volta or later. */
P2P_DEVICE unsigned p2p_poll(unsigned long at) {
    unsigned word;
    asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(word) : "l"(at) : "memory");
    return word;
}
P2P_DEVICE unsigned long p2p_load64(unsigned long at) {
    unsigned long word;
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(word) : "l"(at) : "memory");
    return word;
}
P2P_DEVICE void p2p_store32(unsigned long at, unsigned word) {
    asm volatile("st.relaxed.sys.global.u32 [%0], %1;" : : "l"(at), "r"(word) : "memory");
}
P2P_DEVICE void p2p_store64(unsigned long at, unsigned long word) {
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(at), "l"(word) : "memory");
}
P2P_DEVICE void p2p_pause(void) {}
P2P_DEVICE void p2p_acquire_fence(void) {}
P2P_DEVICE void p2p_release_fence(void) { asm volatile("fence.acq_rel.sys;" : : : "memory"); }
#else
/* The orders are numbers, because Debian's ROCm 5.7 does not define __ATOMIC_RELAXED (0),
 * __ATOMIC_ACQUIRE (2) and __ATOMIC_RELEASE (3). */
P2P_DEVICE unsigned p2p_poll(unsigned long at) {
    return __atomic_load_n((P2P_GLOBAL volatile unsigned*)at, 0);
}
P2P_DEVICE unsigned long p2p_load64(unsigned long at) {
    return __atomic_load_n((P2P_GLOBAL volatile unsigned long*)at, 0);
}
P2P_DEVICE void p2p_store32(unsigned long at, unsigned word) {
    __atomic_store_n((P2P_GLOBAL volatile unsigned*)at, word, 0);
}
P2P_DEVICE void p2p_store64(unsigned long at, unsigned long word) {
    __atomic_store_n((P2P_GLOBAL volatile unsigned long*)at, word, 0);
}
#ifdef __AMDGCN__
P2P_DEVICE void p2p_pause(void) { __builtin_amdgcn_s_sleep(1); }
P2P_DEVICE void p2p_acquire_fence(void) {
    __builtin_amdgcn_fence(2, "");
    /* Without this, LLVM may read the frame through the scalar cache, which no fence reaches. */
    __asm__ __volatile__("" : : : "memory");
}
P2P_DEVICE void p2p_release_fence(void) { __builtin_amdgcn_fence(3, ""); }
#else
P2P_DEVICE void p2p_pause(void) {}
P2P_DEVICE void p2p_acquire_fence(void) { __atomic_thread_fence(2); }
P2P_DEVICE void p2p_release_fence(void) { __atomic_thread_fence(3); }
#endif
#endif

#define P2P_CONTROL(stream, member)                                                                \
    ((unsigned long)&((P2P_GLOBAL struct p2p_stream_control*)(stream)->control)->member)

P2P_DEVICE int p2p_stream_fail(P2P_GLOBAL p2p_stream* stream, unsigned status, unsigned seen) {
    stream->status = status;
    p2p_store32(P2P_CONTROL(stream, seen), seen);
    p2p_release_fence();
    p2p_store32(P2P_CONTROL(stream, status), status);
    return 0;
}

/* Waits for the next `frames` frames. `now` is a copy of the state. All loads and stores that can
 * be done early are, so that none follows the marker's arrival. */
P2P_DEVICE int p2p_stream_acquire(P2P_GLOBAL p2p_stream* stream, const p2p_stream now,
                                  unsigned frames) {
    if (now.status != 0)
        return 0;
    const unsigned long count = now.acquired + frames;
    const unsigned slot = now.next_slot + frames;
    stream->acquired = count;
    stream->next_slot = slot >= now.slots ? slot - now.slots : slot;
    if (count <= now.ready)
        return 1;

    const unsigned target = now.start + (unsigned)count - now.lag;
    const unsigned allowed = (unsigned)(now.released + now.slots - count);
    for (unsigned long round = 1;; ++round) {
        /* The orders cross PCIe, so they are read rarely, and not awaited until they are needed.
         * They also precede the polls, so a frame that came in time is never missed. */
        const unsigned long orders = p2p_load64(P2P_CONTROL(&now, orders));
        unsigned ahead = 0;
#pragma unroll 1 /* keeps the code after the loop in the instruction cache */
        for (unsigned poll = 0; poll < 256; ++poll) {
            ahead = p2p_poll(now.marker) - target;
            if (ahead < 0x80000000U)
                break;
            p2p_pause();
        }
        if (ahead <= allowed && (orders & P2P_STREAM_ABORT) == 0) {
            p2p_acquire_fence();
            if (ahead != 0)
                stream->ready = count + ahead;
            return 1;
        }
        if (ahead > allowed && ahead < 0x80000000U)
            return p2p_stream_fail(stream, P2P_STREAM_OVERRUN, target + ahead);
        if ((orders & (P2P_STREAM_ABORT | P2P_STREAM_NO_MORE_FRAMES)) != 0)
            return p2p_stream_fail(stream, P2P_STREAM_CANCELLED, target + ahead);
        if (orders >> P2P_STREAM_ORDER_BITS == count || round == now.patience)
            return p2p_stream_fail(stream, P2P_STREAM_TIMED_OUT, target + ahead);
        if (round == 1)
            p2p_store64(P2P_CONTROL(&now, waiting), count);
    }
}

P2P_DEVICE void p2p_stream_publish(P2P_GLOBAL p2p_stream* stream, const p2p_stream now,
                                   unsigned long released) {
    if (now.credit != 0)
        p2p_store32(now.credit, now.start + (unsigned)released);
    p2p_store64(P2P_CONTROL(&now, completed), released);
    stream->released = released;
}

/* Gives back the oldest `frames` frames, if it holds them, and returns the new state. */
P2P_DEVICE p2p_stream p2p_stream_credit(P2P_GLOBAL p2p_stream* stream, p2p_stream now,
                                        unsigned frames) {
    if (now.status != 0 || now.released + frames > now.acquired)
        return now;
    if (now.released == 0) { /* the host counts lost frames from here */
        p2p_store64(P2P_CONTROL(&now, first_sequence), p2p_load64(now.records) + 1);
        p2p_release_fence();
    }
    now.released += frames;
    p2p_stream_publish(stream, now, now.released);
    return now;
}
#endif
/** @endcond */

#ifdef P2P_DEVICE

/**
 * Returns 0 if the GPU's wait for the current frame has failed, and otherwise 1. Kernels that were
 * already queued still run after such a failure, on a slot that has no new frame.
 */
P2P_DEVICE int p2p_stream_ok(P2P_GLOBAL const p2p_stream* stream) { return stream->status == 0; }

/** Returns the record of the frame in the slot with the index `slot`. */
P2P_DEVICE p2p_record p2p_stream_record(P2P_GLOBAL const p2p_stream* stream, unsigned slot) {
    return ((P2P_GLOBAL const p2p_record*)stream->records)[slot];
}

/**
 * For a persistent kernel: waits for the next frame or, in playout, for the next free slot. Call it
 * from one work-item, and inform the others through a barrier. Do not read the frame through a
 * `const restrict` or `constant` pointer, which may return older data.
 * @return The slot's memory, or null after a failure or a cancellation. The kernel must then end.
 */
P2P_DEVICE P2P_GLOBAL void* p2p_stream_wait(P2P_GLOBAL p2p_stream* stream) {
    const p2p_stream now = *stream;
    if (!now.persistent)
        return 0;
    const unsigned long data = ((P2P_GLOBAL const unsigned long*)(stream + 1))[now.next_slot];
    return (P2P_GLOBAL void*)(p2p_stream_acquire(stream, now, 1) ? data : 0);
}

/** For a persistent kernel: returns the index of the slot from the last `p2p_stream_wait()`. */
P2P_DEVICE unsigned p2p_stream_slot(P2P_GLOBAL const p2p_stream* stream) {
    return (stream->next_slot == 0 ? stream->slots : stream->next_slot) - 1;
}

/**
 * For a persistent kernel: gives the oldest slot that it holds to the card. Call it from the
 * work-item that waits, after a barrier that the others reach when they have finished with the
 * slot.
 */
P2P_DEVICE void p2p_stream_release(P2P_GLOBAL p2p_stream* stream) {
    p2p_release_fence();
    p2p_stream_credit(stream, *stream, 1);
}

#endif /* P2P_DEVICE */
#endif /* P2P_STREAM_DEVICE_H */

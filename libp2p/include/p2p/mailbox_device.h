/* SPDX-License-Identifier: MIT */
/**
 * @file
 * The GPU kernel's side of a mailbox, for OpenCL C and HIP. `<p2p/mailbox.hpp>` is the host's side.
 * Use the mailbox from a single work-item, and inform the rest of its group through a barrier.
 * docs/waiting.md is an introduction.
 */
#ifndef P2P_MAILBOX_DEVICE_H
#define P2P_MAILBOX_DEVICE_H

/**
 * The layout of a mailbox's page. The counters are far apart, so that a card may write a whole
 * burst at the first one.
 */
typedef struct p2p_mailbox {
    /** The counter that the host or the card writes. */
    volatile unsigned to_kernel;
    /** Padding, which the card may overwrite. */
    unsigned gap[255];
    /** The counter that the GPU kernel writes. */
    volatile unsigned from_kernel;
    /** Padding. */
    unsigned gap2[255];
    /** Space for the program's messages, in either direction. */
    unsigned data[512];
} p2p_mailbox;

/* OpenCL 1.2 has no fence that reaches the host, so each compiler's own is used. */
#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define P2P_DEVICE static inline
#define P2P_GLOBAL __global
#if defined(__NV_CL_C_VERSION)
#define P2P_PTX /* ordered accesses cost less than two fences; they need Volta or later */
#elif defined(__AMDGCN__)
/* 5 is __ATOMIC_SEQ_CST, which Debian's ROCm 5.7 cannot expand unless clang's headers are there. */
#define P2P_SYSTEM_FENCE() __builtin_amdgcn_fence(5, "")
#elif defined(__x86_64__) || defined(__aarch64__)
#define P2P_SYSTEM_FENCE() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#else
#error "gpup2p knows no system-wide fence for this device"
#endif
#elif defined(__HIP__) || defined(__CUDACC__)
#define P2P_DEVICE static inline __device__
#define P2P_GLOBAL
#define P2P_SYSTEM_FENCE() __threadfence_system()
#endif

#ifdef P2P_DEVICE

/**
 * Waits until `box->to_kernel` has reached `value`, allowing for wraparound. After a successful
 * wait, reads of the mailbox see everything that was written before the counter. Do not read
 * through a `const restrict` or `constant` pointer, which may return older data.
 * @param polls How many times to read the counter before giving up.
 * @return 1 if the value was reached, and otherwise 0.
 */
P2P_DEVICE int p2p_mailbox_wait(P2P_GLOBAL p2p_mailbox* box, unsigned value, unsigned long polls) {
    for (; polls != 0; --polls) {
#ifdef P2P_PTX
        unsigned word;
        __asm__ __volatile__("ld.acquire.sys.global.u32 %0, [%1];"
                             : "=r"(word)
                             : "l"(&box->to_kernel)
                             : "memory");
        if (word - value < 0x80000000U)
            return 1;
#else
        if (box->to_kernel - value < 0x80000000U) {
            P2P_SYSTEM_FENCE();
            /* LLVM reads memory that it assumes is unchanged through AMD's scalar cache, which no
             * fence invalidates. This statement tells it that memory has changed. */
            __asm__ __volatile__("" : : : "memory");
            return 1;
        }
#endif
    }
    return 0;
}

/**
 * Sets `box->from_kernel` to `value`, after this work-item's earlier writes. If the host reads
 * nothing but the counter, a plain store to it is enough, and saves the fence.
 */
P2P_DEVICE void p2p_mailbox_signal(P2P_GLOBAL p2p_mailbox* box, unsigned value) {
#ifdef P2P_PTX
    __asm__ __volatile__("st.release.sys.global.u32 [%0], %1;"
                         :
                         : "l"(&box->from_kernel), "r"(value)
                         : "memory");
#else
    P2P_SYSTEM_FENCE();
    box->from_kernel = value;
#endif
}

#endif /* P2P_DEVICE */
#endif /* P2P_MAILBOX_DEVICE_H */

// SPDX-License-Identifier: MIT
// libp2p's own GPU kernels. This text is compiled at run time as HIP, CUDA or OpenCL C, after that
// of <p2p/stream_device.h> and control.h. Each group has one work-item.

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define KERNEL(name) __kernel void name(__global p2p_stream* stream, unsigned first, unsigned second)
#define GROUP get_group_id(0)
#define ITEM get_local_id(0)

// OpenCL has no function that returns a buffer's GPU address.
__kernel void gpup2p_address(__global char* buffer, __global unsigned long* to) {
    *to = (unsigned long)buffer;
}

__kernel void gpup2p_acquire(void) {}
#else
#define KERNEL(name)                                                                               \
    extern "C" __global__ void name(p2p_stream* stream, unsigned first, unsigned second)
#define GROUP blockIdx.x
#define ITEM threadIdx.x
#endif

// An AMD GPU reads this address space through its scalar cache.
#if defined(__AMDGCN__) && defined(__HIP__)
#define UNIFORM __attribute__((address_space(4)))
#elif defined(__AMDGCN__)
#define UNIFORM __constant
#else
#define UNIFORM P2P_GLOBAL
#endif

#define PAGE(member)                                                                               \
    ((unsigned long)&((P2P_GLOBAL struct p2p_control_page*)stream->control)->member)

// With programmatic dependent launch, a kernel starts before the one in front of it has ended. This
// lets the next kernel do so, and then waits for the previous one.
P2P_DEVICE void overlap_launches(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

// The work behind a failed wait runs on a stale slot, so nothing that it writes may be published.
P2P_DEVICE void fail_followers(P2P_GLOBAL const p2p_stream* stream) {
#pragma unroll 1
    for (unsigned i = 0; i < P2P_FOLLOWERS; ++i) {
        const unsigned long status = p2p_load64(PAGE(followers[i]));
        if (status != 0 && p2p_poll(status) == 0)
            p2p_store32(status, P2P_STREAM_UPSTREAM);
    }
    p2p_release_fence();
}

// OpenCL skips the commands behind one that fails, and runs later ones again. Outside a graph, each
// kernel is therefore told which frame it is for.
P2P_DEVICE int is_other_frame(unsigned turn, unsigned long frame) {
    return turn != 0 && turn != P2P_TURN(frame);
}

// Waits for the next frame, which the host expects to be in the slot `first`, with the turn `second`.
KERNEL(gpup2p_gate) {
    overlap_launches();
    const p2p_stream now = *stream;
    if (now.status == 0 && (now.next_slot != first || is_other_frame(second, now.acquired) ||
                            now.acquired - now.released == now.slots))
        p2p_stream_fail(stream, P2P_STREAM_WRONG_SLOT, first);
    else if (p2p_stream_acquire(stream))
        return;
    fail_followers(stream);
}

// Gives back the frame with the turn `first`. In capture, the kernels that read the slot have ended,
// so no fence is needed.
KERNEL(gpup2p_credit) {
    overlap_launches();
    const p2p_stream now = *stream;
    if (now.status == 0 && is_other_frame(first, now.released))
        p2p_stream_fail(stream, P2P_STREAM_WRONG_SLOT, 0);
    if (now.lag != 0)
        p2p_release_fence();
    p2p_stream_credit(stream);
}

P2P_DEVICE unsigned long first_slot(P2P_GLOBAL const p2p_stream* stream) {
    return *(P2P_GLOBAL const unsigned long*)(stream + 1);
}

// ITEM is always 0. Because the compiler cannot know that, it reads through the vector cache, as it
// does in a kernel that processes a frame.
P2P_DEVICE unsigned sum_of_first_slot(P2P_GLOBAL const p2p_stream* stream) {
    P2P_GLOBAL const unsigned* words = (P2P_GLOBAL const unsigned*)first_slot(stream) + ITEM;
    unsigned sum = 0;
    for (unsigned i = 0; i < P2P_PROBE_WORDS; i += P2P_PROBE_STRIDE)
        sum += words[i];
    return sum;
}

// Reads the first slot with both kinds of ordinary load, which leave it in every cache.
KERNEL(gpup2p_probe) {
    unsigned scalar_sum = 0;
    for (unsigned i = 0; i < P2P_PROBE_WORDS; i += P2P_PROBE_STRIDE)
        scalar_sum += ((UNIFORM const unsigned*)first_slot(stream))[i];
    const unsigned sum = sum_of_first_slot(stream);
    p2p_store32(PAGE(sums[GROUP]), sum == scalar_sum ? sum : 0);
}

// Reads the first slot before and after a wait, as a persistent kernel would.
KERNEL(gpup2p_resident) {
    p2p_store32(PAGE(sums[0]), sum_of_first_slot(stream));
    if (p2p_stream_wait(stream)) {
        p2p_store32(PAGE(sums[0]), sum_of_first_slot(stream));
        p2p_stream_release(stream);
    }
}

// Gives a frame back and waits for the next one, with no release between the two.
KERNEL(gpup2p_linger) {
    p2p_stream_acquire(stream);
    p2p_stream_credit(stream);
    p2p_stream_acquire(stream);
}

// The OpenCL layer's wait. It ends when the marker has plainly reached the value `first`, or when
// the host, which follows the full rule for wraparounds, has stored the ticket `second`.
KERNEL(gpup2p_signal) {
    const unsigned long marker = stream->marker;
    const unsigned long ticket = PAGE(tickets[second % P2P_TICKETS]);
    const unsigned long passed = PAGE(passed[second % P2P_TICKETS]);
    for (;;) {
#pragma unroll 1
        for (unsigned poll = 0; poll < 256; ++poll) {
            const unsigned word = p2p_poll(marker);
            if (word >= first && word - first < 0x80000000U) {
                p2p_acquire_fence();
                p2p_store32(passed, second);
                return;
            }
            p2p_pause();
        }
        if (p2p_poll(ticket) - second < 0x80000000U) {
            p2p_acquire_fence();
            return;
        }
    }
}

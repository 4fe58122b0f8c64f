// SPDX-License-Identifier: MIT
// The tests' GPU kernels, for HIP, CUDA and OpenCL C. Each work-item has one word of the frame and a
// tally of its own, from which it takes the frame's number. So a frame that is stale, lost, repeated
// or out of order counts as wrong.

#ifdef __OPENCL_VERSION__
#define KERNEL(name) __kernel void name
#define ITEM get_global_id(0)
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
#define KERNEL(name) extern "C" __global__ void name
#define ITEM (blockIdx.x * 64 + threadIdx.x)
#define SHARED __shared__
#define BARRIER() __syncthreads()
#endif

typedef struct {
    unsigned frames, wrong, skipped, lengths;
} Tally;

#define ARGUMENTS P2P_GLOBAL unsigned *words, P2P_GLOBAL p2p_stream *ring, P2P_GLOBAL Tally *tallies, unsigned number

P2P_DEVICE void use(P2P_GLOBAL unsigned* words, P2P_GLOBAL Tally* tallies, unsigned i, int fill) {
    const unsigned word = tallies[i].frames++ * 0x9E3779B9U + i;
    if (fill)
        words[i] = word;
    else
        tallies[i].wrong += words[i] != word;
}

// `number` is the frame's slot.
KERNEL(check_frame)(ARGUMENTS) {
    if (!p2p_stream_ok(ring)) {
        ++tallies[ITEM].skipped;
        return;
    }
    use(words, tallies, ITEM, 0);
    tallies[ITEM].lengths += p2p_stream_record(ring, number).length;
}

KERNEL(fill_frame)(ARGUMENTS) {
    if (p2p_stream_ok(ring))
        use(words, tallies, ITEM, 1);
}

// Asks nothing about the wait, as most programs do. If `number` is 1, `ring` is a slot of a playout,
// to which it copies the frame.
KERNEL(trust)(ARGUMENTS) {
    use(words, tallies, ITEM, 0);
    if (number == 1)
        ((P2P_GLOBAL unsigned*)ring)[ITEM] = words[ITEM];
}

// `number` is from batch_code(). A frame's words beyond the first 1,024 are not used.
KERNEL(batch)(ARGUMENTS) {
    const unsigned frames = number & 1023;
    const unsigned size = 1024 + (number >> 20 & 1023);
    tallies[ITEM].frames -= number >> 10 & 1023;
    for (unsigned frame = 0; frame < frames; ++frame)
        use(words + frame * size, tallies, ITEM, number >> 30);
}

// Leaves the slot's lines in the caches, whatever they hold.
KERNEL(peek)(ARGUMENTS) { tallies[ITEM].lengths += words[ITEM]; }

// A persistent kernel of one group. `number` is twice the number of frames, plus 1 for playout.
KERNEL(resident)(ARGUMENTS) {
    SHARED unsigned long frame;
    for (unsigned n = 0; n < number / 2; ++n) {
        if (ITEM == 0)
            frame = (unsigned long)p2p_stream_wait(ring);
        BARRIER();
        if (frame == 0)
            break;
        for (unsigned i = ITEM; i < 1024; i += 64)
            use((P2P_GLOBAL unsigned*)frame, tallies, i, number % 2);
        BARRIER();
        if (ITEM == 0) {
            tallies[0].lengths += p2p_stream_slot(ring);
            p2p_stream_release(ring);
        }
    }
}

/* SPDX-License-Identifier: MIT */
/**
 * @file
 * The C interface of a ring whose frames go straight to GPU kernels. The handle is an ordinary
 * `p2p_ring`. `p2p_ring_next()` waits for a frame, and `p2p_ring_put()` queues the return
 * of its slot, so queue your kernels between the two. docs/rings.md is an introduction.
 */
#pragma once

#include <p2p/p2p.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The GPU runtimes, whose streams are a `hipStream_t`, a `cudaStream_t` or a `cl_command_queue`.
 */
enum { P2P_HIP, P2P_CUDA, P2P_OPENCL };

/**
 * What waits for the card.
 *
 * - `P2P_WAITER_AUTOMATIC` is the default, which is the host.
 * - `P2P_WAITER_GPU` is a small GPU kernel that libp2p queues before your kernels, so that
 *   `p2p_ring_next()` can return a frame before it has arrived.
 * - `P2P_WAITER_HOST` is the thread that calls `p2p_ring_next()`.
 * - `P2P_WAITER_PERSISTENT` is your own kernel, through `<p2p/stream_device.h>`.
 */
enum { P2P_WAITER_AUTOMATIC, P2P_WAITER_GPU, P2P_WAITER_HOST, P2P_WAITER_PERSISTENT };

/** A flag for `p2p_stream_options`: the software peer copies each frame into an NVIDIA GPU. */
#define P2P_STREAM_MIRRORED 1U

/**
 * The options of `p2p_stream_open()`. Zero the structure, and then set `size`, `api` and `stream`.
 * It can grow as `p2p_ring_options` can.
 */
typedef struct p2p_stream_options {
    /** Must be `sizeof(p2p_stream_options)`. */
    uint32_t size;
    /** `P2P_HIP`, `P2P_CUDA` or `P2P_OPENCL`. */
    uint32_t api;
    /** The stream, which must outlive the ring. For HIP, its device must be the current one. */
    void* stream;
    /**
     * How long the card may take for a frame once it has the credit, in a call with `P2P_FOREVER`
     * and in the GPU's wait. It is at least 1 ms, and at most 24 hours if the GPU waits. The
     * default is 10 s. The call then fails with `timed_out`, and with the host's wait you may
     * repeat it.
     */
    uint64_t timeout;
    /** What waits for the card. The default is `P2P_WAITER_AUTOMATIC`. */
    uint32_t waiter;
    /** How far the host may run ahead of the GPU's wait, from 1 to 4096. The default is 16. */
    uint32_t ahead;
    /** 0 or `P2P_STREAM_MIRRORED`. */
    uint32_t flags;
    /** Must be 0. */
    uint32_t reserved;
} p2p_stream_options;

/** The result of `p2p_stream_describe()`. */
typedef struct p2p_stream_info {
    /** What waits for the card. It is never `P2P_WAITER_AUTOMATIC`. */
    uint32_t waiter;
    /**
     * For `P2P_WAITER_AUTOMATIC`, what is known against the GPU's wait on this system, or else an
     * empty string. It is valid until the ring is closed.
     */
    const char* fallback_reason;
    /** The kernel argument for `<p2p/stream_device.h>`: a device pointer or a `cl_mem`. */
    void* device;
    /** How many frames the GPU has finished. After a failure, these are the good ones. */
    uint64_t completed;
} p2p_stream_info;

/**
 * Creates a ring on the GPU of a stream. `P2P_RING_FREE_RUNNING` is not allowed. Besides the errors
 * of `p2p_ring_open()`, it fails with `runtime_failed`, or with `unsupported` if the GPU cannot
 * wait as `waiter` demands.
 */
P2P_API p2p_status p2p_stream_open(const p2p_peer* peer, const p2p_ring_options* options,
                                   const p2p_stream_options* stream, p2p_ring** ring);

/** Describes a stream ring. It succeeds even if the ring has failed. */
P2P_API p2p_status p2p_stream_describe(const p2p_ring* ring, p2p_stream_info* info);

/** Returns `P2P_ERROR`, with the reason, if a stream ring has failed. */
P2P_API p2p_status p2p_stream_check(const p2p_ring* ring);

/**
 * Call this before each launch of a HIP or CUDA graph that has captured `frames` frames. With the
 * host's wait, that is the number of slots, and the call waits for all of them. With the GPU's, it
 * is a multiple of that number. Launch the graph only if the call returns `P2P_OK`.
 */
P2P_API p2p_status p2p_stream_replay(p2p_ring* ring, uint32_t frames, uint64_t timeout);

/** The slot for which `p2p_stream_run()` asks you to queue work. */
typedef struct p2p_slot {
    /** The slot's index. */
    uint32_t index;
    /** Its device pointer or `cl_mem`. */
    void* data;
} p2p_slot;

/**
 * Queues the work for a slot on the ring's stream. It must depend on nothing but the slots, because
 * with HIP and CUDA it is recorded in graphs. `out` is null unless there is an output ring.
 * @return 0, or any other value to make the run fail.
 */
typedef int (*p2p_work_function)(void* data, const p2p_slot* in, const p2p_slot* out);

/**
 * Runs the same work for each frame, and returns when the GPU has finished it. The GPU waits,
 * unless the waiter is `P2P_WAITER_HOST` or there is a `fallback_reason`.
 * @param output Null, or a playout ring on the same stream, for a closed loop.
 * @param frames How many frames to run, or `UINT64_MAX` for no limit.
 * @param duration After this many nanoseconds, it queues no more work. It may be `P2P_FOREVER`.
 * @param good Receives the number of frames that were good, also after a failure.
 * @return `P2P_ERROR` if the ring fails. Work may then have run on slots that had no new frame, but
 *     none of it is sent. While the GPU waits, `p2p_ring_cancel()` has that effect too, and so has
 *     a signal that gives `P2P_INTERRUPTED`.
 */
P2P_API p2p_status p2p_stream_run(p2p_ring* ring, p2p_ring* output, p2p_work_function work,
                                  void* data, uint64_t frames, uint64_t duration, uint64_t* good);

/** Returns the text of `<p2p/stream_device.h>`, to put in front of a program's source. */
P2P_API const char* p2p_stream_source(void);

#ifdef __cplusplus
}
#endif

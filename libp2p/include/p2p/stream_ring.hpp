// SPDX-License-Identifier: MIT
/// @file
/// A ring whose frames go straight to GPU kernels. libp2p finds HIP, CUDA or OpenCL in the running
/// process, so this header needs none of theirs. docs/rings.md is an introduction.
#pragma once

#include <p2p/ring.hpp>

/// @cond
struct ihipStream_t;
struct CUstream_st;
struct _cl_command_queue; // NOLINT(bugprone-reserved-identifier): OpenCL's own name
struct _cl_mem;           // NOLINT(bugprone-reserved-identifier): likewise
struct p2p_stream_state;
/// @endcond

namespace p2p {

/// A GPU runtime.
enum class GpuApi : std::uint32_t { hip, cuda, opencl };

/// An in-order queue of GPU work. It converts from each runtime's own type.
struct GpuStream {
    /// Refers to a `hipStream_t`, whose device must be the current one.
    GpuStream(ihipStream_t* stream) : api(GpuApi::hip), handle(stream) {}
    /// Refers to a `cudaStream_t` or `CUstream`.
    GpuStream(CUstream_st* stream) : api(GpuApi::cuda), handle(stream) {}
    /// Refers to a `cl_command_queue`.
    GpuStream(_cl_command_queue* queue) : api(GpuApi::opencl), handle(queue) {}
    /// Refers to a stream of any runtime. For HIP and CUDA, null is the default stream.
    GpuStream(GpuApi runtime, void* stream) : api(runtime), handle(stream) {}

    /// The runtime.
    GpuApi api;
    /// The runtime's handle.
    void* handle;
};

/// The options for creating a `StreamRing`, which are those of every ring.
using StreamOptions = RingOptions;

/// A frame for which GPU work can be queued now, although it may not have arrived yet. Destroying
/// it queues the return of its slot to the card, after that work. Frames may be destroyed in any
/// order. If an exception destroys a playout frame, the ring is cancelled instead.
class P2P_API StreamFrame : public HeldFrame {
public:
    /// Returns the slot's device pointer, for HIP and CUDA.
    template <typename T = void>
    [[nodiscard]] T* data() const {
        return static_cast<T*>(info_.data);
    }

    /// Returns the slot's `cl_mem`, for OpenCL.
    [[nodiscard]] _cl_mem* mem() const { return static_cast<_cl_mem*>(info_.data); }

    /// Waits on the host until the frame has arrived, and returns its record. A GPU kernel gets the
    /// record from `p2p_stream_record()`, for which the host need not wait.
    /// @return The record, or an empty value if the wait [ends early](@ref Ring).
    /// @throws Error if the ring has failed or has no records.
    [[nodiscard]] std::optional<p2p_record> record(std::chrono::nanoseconds timeout = forever,
                                                   const std::stop_token& stop = {}) const;

private:
    friend class StreamRing;
    StreamFrame(detail::RingCore& ring, const detail::FrameInfo& info) : HeldFrame(ring, info) {}
};

/// A ring whose slots belong to a GPU stream. For each frame, the stream waits for the card, runs
/// your kernels and gives the slot back, so that the host only has to queue work ahead of time. The
/// card sees an ordinary ring with `Flow::credits`.
///
/// A timeout of the stream, a revocation or a wrong marker makes the ring fail. No slot is given to
/// the card after that, and every wait throws the error until `reset()`. Stopping the card ends
/// only the waits for frames that have not arrived.
///
/// The stream must outlive the ring. Destroying the ring stops the card, ends the queued waits,
/// waits for the stream, and then frees the memory.
class P2P_API StreamRing : public Ring {
public:
    /// Creates a ring on the GPU of `stream`, and waits for the work that the stream already has.
    /// @throws Error with `bad_argument` or `bad_range` if an option is not valid, with
    ///     `unsupported` if the GPU cannot wait as `options.wait` demands, with `runtime_failed`,
    ///     or for the same reasons as `Pin::vram()`.
    StreamRing(const Peer& peer, GpuStream stream, const RingOptions& options);

    /// Queues the wait for the next frame or, in playout, for the next free slot. Queue your work
    /// for it on the stream before you destroy the frame. The call blocks while the host is `ahead`
    /// frames ahead of the card or, if the host waits, until the frame is there.
    /// @return The frame, or an empty value if the wait [ends early](@ref Ring).
    /// @throws Error if the ring has failed, or with `bad_argument` if every slot is held.
    [[nodiscard]] std::optional<StreamFrame> next(std::chrono::nanoseconds timeout = forever,
                                                  const std::stop_token& stop = {});

    /// Call this before each launch of a HIP or CUDA graph that has captured `frames` frames, which
    /// must be a multiple of the number of slots. It blocks as `next()` does.
    /// @return False if the wait [ends early](@ref Ring). Do not launch the graph then.
    /// @throws Error if the ring has failed.
    [[nodiscard]] bool replay(std::uint32_t frames, std::chrono::nanoseconds timeout = forever,
                              const std::stop_token& stop = {});

    /// Waits until the GPU has finished every frame that has been released and, in playout, until
    /// the card has read them.
    /// @return `cancelled` if the card was stopped before it had finished them all. The GPU has
    ///     then finished the others.
    /// @throws Error if the ring has failed.
    WaitStatus drain(std::chrono::nanoseconds timeout = forever, const std::stop_token& stop = {});

    /// Returns how many frames the GPU has finished. After a failure, these are the good ones.
    [[nodiscard]] std::uint64_t completed() const;

    /// Reports a failure without waiting.
    /// @throws Error if the ring has failed.
    void check() const;

    /// Returns what waits for the card. It is never `automatic`.
    [[nodiscard]] StreamWait waiter() const;

    /// Returns why `StreamWait::automatic` chose the host, or an empty string if it did not.
    [[nodiscard]] const std::string& fallback_reason() const;

    /// Returns the kernel argument for the functions of `<p2p/stream_device.h>`. For OpenCL, it is
    /// a `cl_mem`.
    [[nodiscard]] p2p_stream_state* device() const;

    /// Returns the text of `<p2p/stream_device.h>`, to put in front of a program that is compiled
    /// at run time.
    static const char* device_source();
};

} // namespace p2p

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

/// A frame for which GPU work can be queued now. Destroying it queues the return of its slot to the
/// card, after that work. Frames may be destroyed in any order.
///
/// A frame to play is not sent if `data()`, `mem()` and `slot()` were never called, because it
/// cannot have been filled. If an exception destroys one, it is not sent and the ring is cancelled.
class P2P_API StreamFrame : public HeldFrame {
public:
    /// Returns the slot's device pointer, for HIP and CUDA.
    template <typename T = void>
    [[nodiscard]] T* data() const {
        used_ = true;
        return static_cast<T*>(info_.data);
    }

    /// Returns the slot's `cl_mem`, for OpenCL.
    [[nodiscard]] _cl_mem* mem() const { return data<_cl_mem>(); }

    /// Lets go of a frame to play without sending it, so that `next()` returns its slot again. The
    /// card reads the slots in order, so the ring fails if a later frame is sent instead.
    /// @throws Error with `bad_argument` for a captured frame.
    void discard();

    /// Waits on the host until the frame has arrived, and returns its record. A GPU kernel gets the
    /// record from `p2p_stream_record()`, for which the host need not wait.
    /// @return The record, or an empty value if the wait [ends early](@ref Ring).
    /// @throws Error if the ring has failed.
    [[nodiscard]] std::optional<p2p_record> record(std::chrono::nanoseconds timeout = forever,
                                                   const std::stop_token& stop = {}) const {
        return record(0, timeout, stop);
    }

    /// Does the same for the frame of a batch that has the index `index`.
    [[nodiscard]] std::optional<p2p_record> record(std::uint32_t index,
                                                   std::chrono::nanoseconds timeout = forever,
                                                   const std::stop_token& stop = {}) const;

private:
    friend class StreamRing;
    StreamFrame(detail::RingCore& ring, const detail::FrameInfo& info) : HeldFrame(ring, info) {}
};

/// The slot for which `StreamRing::run()` asks you to queue work. That work may be recorded, and
/// then runs for every frame that uses the slot.
struct StreamSlot {
    /// Returns the slot's device pointer, for HIP and CUDA.
    template <typename T = void>
    [[nodiscard]] T* data() const {
        return static_cast<T*>(handle);
    }

    /// Returns the slot's `cl_mem`, for OpenCL.
    [[nodiscard]] _cl_mem* mem() const { return data<_cl_mem>(); }

    /// The slot's index.
    std::uint32_t index = 0;
    /// What `data()` and `mem()` return.
    void* handle = nullptr;
};

/// When `StreamRing::run()` ends. After `duration` or `stop`, it queues no more work, and waits for
/// the frames that it has queued.
struct RunOptions {
    /// The number of frames. By default there is no limit.
    std::uint64_t frames = UINT64_MAX;
    /// For how long it queues work.
    std::chrono::nanoseconds duration = forever;
    /// Lets another thread end it.
    std::stop_token stop = {};
};

/// A ring whose slots belong to a GPU stream. You queue kernels for each frame, and the stream
/// gives the slot back when they have run. The card sees an ordinary ring with `Flow::credits`.
///
/// A revocation, a wrong marker or a failed wait of the GPU makes the ring fail. Every wait then
/// throws the error until `reset()`. The GPU's wait fails if its frame has not arrived when the
/// timeout passes, the card is stopped or the ring is cancelled. The playout rings on the same
/// stream then fail too, and send nothing that was computed after it.
///
/// The stream must outlive the ring.
class P2P_API StreamRing : public Ring {
public:
    /// Creates a ring on the GPU of `stream`, and waits for the work that the stream already has.
    /// @throws Error with `bad_argument` or `bad_range` if an option is not valid, with
    ///     `unsupported` if the GPU cannot wait as `options.wait` demands, with `runtime_failed`,
    ///     or for the same reasons as `Pin::vram()`.
    StreamRing(const Peer& peer, GpuStream stream, const RingOptions& options);

    /// A ring can be moved but not copied.
    StreamRing(StreamRing&&) noexcept = default;
    /// Destroys the ring that this one held, and so may throw as the destructor does.
    StreamRing& operator=(StreamRing&& other) noexcept(false); // NOLINT(*-noexcept-move-*)

    /// Waits for the frames that were handed out, stops the card, waits for the stream, and frees
    /// the memory. If an exception destroys the ring, it skips the first step and throws nothing.
    /// @throws Error if work has run behind a failed wait of the GPU, and no call has said so. With
    ///     the host's wait it never throws.
    ~StreamRing() noexcept(false); // NOLINT(bugprone-exception-escape)

    /// Waits for the next frame or, in playout, for the next free slot. Queue your work for it on
    /// the stream before you destroy the frame. With the GPU's wait, it queues the wait instead,
    /// and blocks only while the host is `ahead` frames ahead of the card.
    /// @return The frame, or an empty value if the wait [ends early](@ref Ring).
    /// @throws Error if the ring has failed, or with `bad_argument` if every slot is held. If the
    ///     call has no timeout and the ring's own passes, it throws `timed_out`, and with the
    ///     host's wait you may call it again.
    [[nodiscard]] std::optional<StreamFrame> next(std::chrono::nanoseconds timeout = forever,
                                                  const std::stop_token& stop = {});

    /// Does the same for a batch. If the wait ends early, the frames stay in the ring.
    /// @throws Error also with `bad_argument` if `batch` is not valid for this ring.
    [[nodiscard]] std::optional<StreamFrame>
    next(Batch batch, std::chrono::nanoseconds timeout = forever, const std::stop_token& stop = {});

    /// Runs the same work for each frame, and returns when the GPU has finished it. `work` queues
    /// it on the ring's stream, and must depend on nothing but the slot: with HIP and CUDA, it is
    /// recorded in graphs. The GPU waits, unless `wait` is `host` or `fallback_reason()` objects.
    /// @return The number of frames, all of which were good.
    /// @throws Error if the ring fails. Work may then have run on slots that had no new frame, and
    ///     `completed()` says how many were good. `cancel()` and the card's stop have that effect
    ///     too while the GPU waits. It throws `bad_argument` if a frame is held.
    std::uint64_t run(const std::function<void(const StreamSlot&)>& work,
                      const RunOptions& options = {});

    /// Does the same for a closed loop. `output` is a playout ring on the same stream, and `work`
    /// gets a slot of each. Nothing is sent that was computed after a failed wait.
    std::uint64_t run(StreamRing& output,
                      const std::function<void(const StreamSlot& in, const StreamSlot& out)>& work,
                      const RunOptions& options = {});

    /// Call this before each launch of a HIP or CUDA graph that has captured `frames` frames. With
    /// the host's wait, that is the number of slots, and the call waits for all of them. With the
    /// GPU's, it is a multiple of that number, and the call blocks as `next()` does.
    /// @return False if the wait [ends early](@ref Ring). Do not launch the graph then. If the
    ///     ring's own timeout was the cause, `drain()` throws it unless you try again first.
    /// @throws Error if the ring has failed.
    [[nodiscard]] bool replay(std::uint32_t frames, std::chrono::nanoseconds timeout = forever,
                              const std::stop_token& stop = {});

    /// Waits until the GPU has finished every frame that has been released and, in playout, until
    /// the card has read them.
    /// @return `cancelled` if the wait was cancelled, or the card was stopped before it had read
    ///     them all.
    /// @throws Error if the ring has failed, or with `timed_out` as `next()` does.
    WaitStatus drain(std::chrono::nanoseconds timeout = forever, const std::stop_token& stop = {});

    /// Returns how many frames have been delivered and lost so far.
    [[nodiscard]] CaptureCounts counts() const;

    /// Returns how many frames the GPU has finished. After a failure, these are the good ones.
    [[nodiscard]] std::uint64_t completed() const;

    /// Reports a failure without waiting.
    /// @throws Error if the ring has failed.
    void check() const;

    /// Returns what waits for the card. It is never `automatic`.
    [[nodiscard]] StreamWait waiter() const;

    /// For `StreamWait::automatic`, returns what is known against the GPU's wait on this system, or
    /// else an empty string. The first `run()` tries that wait, and may add a reason.
    [[nodiscard]] const std::string& fallback_reason() const;

    /// Returns the kernel argument for the functions of `<p2p/stream_device.h>`. For OpenCL, it is
    /// a `cl_mem`.
    [[nodiscard]] p2p_stream_state* device() const;

    /// Returns the text of `<p2p/stream_device.h>`, to put in front of a program that is compiled
    /// at run time.
    static const char* device_source();
};

} // namespace p2p

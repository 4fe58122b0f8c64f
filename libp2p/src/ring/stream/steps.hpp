// SPDX-License-Identifier: MIT
// What a run puts into its stream while the GPU waits. Each frame gets a step, which is the
// previous frame's credit and this one's gate, and then the application's work. Where the runtime
// has graphs, those are recorded first, and the host only launches them.
#pragma once

#include "ring/stream/consumer.hpp"

#include <map>

namespace p2p::detail {

/// One of the rings of a run.
struct RunSide {
    RingCore& ring;
    StreamConsumer& gpu;
    std::uint64_t first; ///< the ring's number for the run's frame 0
};

/// Frames are numbered from the start of the run.
class Steps {
public:
    /// The launch of a graph costs as much as several frames, so a fast stream needs this many in
    /// one. A slow one gets fewer, because the work that is queued must run before it can end.
    static constexpr std::uint64_t long_graph = 64;

    /// `sides` has the ring, and then its output if there is one.
    Steps(const std::vector<RunSide>& sides, Run::Work work, std::uint64_t limit)
        : sides_(sides), work_(std::move(work)), limit_(limit) {}

    /// Records every graph that the run may need, if the runtime can.
    void record(void* recorder);
    /// Returns how many frames queue() must be given at `frame`.
    [[nodiscard]] std::uint64_t length_at(std::uint64_t frame, bool is_fast) const;
    void queue(std::uint64_t frame, std::uint64_t frames);
    /// Queues the credit of the last frame that has its work.
    void end();

    /// Calls the application's function alone.
    void call_work(void* stream, std::uint64_t frame) const;

private:
    [[nodiscard]] const RunSide& input() const { return sides_.front(); }
    [[nodiscard]] Runtime& runtime() const { return input().gpu.runtime(); }
    [[nodiscard]] bool has_output() const { return !sides_.back().ring.memory().is_capture(); }

    /// Without `waits`, a step only ends the previous frame.
    void step(std::uint64_t frame, bool waits, bool in_graph) const;
    Graph record(void* recorder, std::uint64_t from, std::uint64_t frames, bool with_work) const;

    const std::vector<RunSide>& sides_;
    const Run::Work work_;
    const std::uint64_t limit_;

    /// After this many frames, each ring is at the same slot again. It is 0 without graphs.
    std::uint64_t cycle_ = 0;
    /// The key is the first frame, within a cycle, and the number of frames.
    std::map<std::pair<std::uint64_t, std::uint64_t>, Graph> graphs_;
    std::uint64_t worked_ = 0; ///< how many frames have their work
    bool owes_credit_ = false;
};

} // namespace p2p::detail

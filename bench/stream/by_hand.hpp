// SPDX-License-Identifier: MIT
// The baselines: loops that a careful programmer would write with the runtime alone.
#pragma once

#include "cards.hpp"

namespace bench {

/// Queues the work for a slot.
using Work = std::function<void(unsigned slot)>;

/// One pinned range with the same slots as a ring, a marker and a credit.
class ByHand {
public:
    static constexpr unsigned in_graph = 64;

    /// The marker is the unused cache line `line`, up to 7, of the page of the ring's own, so that
    /// both are equally far from the GPU.
    ByHand(const Session& session, const Lane& like, unsigned frame_size = 4096, unsigned line = 4)
        : stride((frame_size + 4095) / 4096 * 4096), credit(session.word()), session_(session),
          range_(session.host_memory(std::size_t{stride} * like.size())) {
        lane.marker = like.marker + std::size_t{16} * line;
        lane.credit = [word = credit] { return *word; };
        for (std::size_t slot = 0; slot < like.size(); ++slot)
            lane.slots.push_back(static_cast<unsigned*>(range_.get()) + slot * stride / 4);
    }

    /// Spins until the marker has reached `count`.
    void await(unsigned count) const {
        while (int(*lane.marker - count) < 0) {
        }
    }

    void queue_credit(unsigned count) const {
        gpu_.calls.write_value(gpu_.stream().handle, const_cast<unsigned*>(credit), count, 0U);
    }

    /// NVIDIA's loop: cuStreamWaitValue32, the work and cuStreamWriteValue32.
    void stream_waits(unsigned frames, const Work& work) {
        if (is_rehearsal())
            return bare_polls(frames, work);
        for (; frames != 0; --frames) {
            gpu_.calls.wait_for_value(gpu_.stream().handle, const_cast<unsigned*>(lane.marker),
                                      taken + 1, 0U);
            work(taken % lane.size());
            queue_credit(++taken);
        }
    }

    /// The same with a bare polling kernel as the wait.
    void bare_polls(unsigned frames, const Work& work) {
        for (; frames != 0; --frames) {
            gpu_.launch(poll_, 1, 1, lane.marker, taken + 1);
            work(taken % lane.size());
            queue_credit(++taken);
        }
    }

    /// The host spins and then launches, with one credit for half the slots.
    void host_spins(unsigned frames, const Work& work) {
        const unsigned group = std::max(lane.size() / 2, 1U);
        for (; frames != 0; --frames) {
            await(taken + 1);
            work(taken % lane.size());
            if (++taken % group == 0)
                queue_credit(taken);
        }
    }

    /// Records `in_graph` frames, with one kernel between each two for the credit and the wait.
    /// Returns a function that takes a multiple of that many frames.
    /// @param overlaps Lets each gate start before the work in front of it has ended.
    /// @param output For a closed loop.
    [[nodiscard]] std::function<void(unsigned)> graph(const Work& work, bool overlaps,
                                                      const ByHand* output = nullptr) const {
        require(in_graph % lane.size() == 0, "the graph must end at the last slot");
        const auto launch = gpu_.capture([&] {
            for (unsigned frame = 0; frame < in_graph; ++frame) {
                gate(overlaps && frame != 0, output, 1);
                work(frame % lane.size());
            }
            gate(overlaps, output, 0);
        });
        return [launch](unsigned frames) {
            for (unsigned n = 0; n < frames; n += in_graph)
                launch();
        };
    }

    [[nodiscard]] bool can_overlap() const {
        return !is_rehearsal() && gpu_.device.capability() >= 90;
    }

    const unsigned stride;
    volatile unsigned* const credit;
    Lane lane;
    unsigned taken = 0; ///< a graph counts on the GPU instead

private:
    void gate(bool overlaps, const ByHand* output, unsigned waits) const {
        std::array<const volatile void*, 5> words = {state_.get(), lane.marker, credit};
        if (output != nullptr) {
            words[3] = output->credit;
            words[4] = output->lane.marker;
        }
        unsigned slots = lane.size();
        if (!overlaps)
            return gpu_.launch(gate_, 1, 1, words[0], words[1], words[2], words[3], words[4], slots,
                               waits);
        const bench::gpu::OverlappingLaunch config = {.stream = gpu_.stream().handle};
        const auto at = [&](std::size_t i) { return static_cast<void*>(&words.at(i)); };
        std::array<void*, 7> arguments = {at(0), at(1), at(2), at(3), at(4), &slots, &waits};
        gpu_.calls.launch_as(&config, gate_, arguments.data(), nullptr);
    }

    const Session& session_;
    const Driver& gpu_ = session_.gpu;
    const bench::gpu::Owned range_;
    const bench::gpu::Owned state_ = session_.device_memory(8);
    void* const poll_ = session_.kernel("bare_poll");
    void* const gate_ = session_.kernel("fused_gate");
};

/// Work that reads every word of its frames, and is checked against the card's stamps.
class Reader {
public:
    Reader(const Session& session, unsigned frame_size)
        : session_(session), words_(frame_size / 4), parts_(1 + words_ / 8192) {}

    /// Queues it for `frames` frames from the slot `first` on, in a range of `slots` slots.
    void queue(const void* range, unsigned frames = 1, unsigned first = 0, unsigned slots = 1,
               unsigned stride = 0) const {
        session_.gpu.launch(kernel_, frames * parts_, 256, range, first, slots, stride, words_,
                            parts_, total_.get());
    }

    /// Throws unless it has seen the first `frames` new frames, in such batches.
    void check(unsigned frames, p2p::Batch batch = {}) const {
        unsigned total = 0;
        for (unsigned first = 0; first < frames; first += batch.frames - batch.overlap) {
            for (unsigned position = 0; position < batch.frames; ++position)
                total += stamp_of(first + position) * (position + 1);
        }
        require(session_.fetch(total_) == total, "the work read wrong frames");
    }

private:
    const Session& session_;
    const unsigned words_;
    const unsigned parts_;
    void* const kernel_ = session_.kernel("add_up");
    const bench::gpu::Owned total_ = session_.device_memory(4);
};

/// Returns how many frames a contender has taken, with its warm-up.
inline unsigned frames_of(const Contender& side) {
    return side.frames * unsigned(side.rates.size() + 1);
}

} // namespace bench

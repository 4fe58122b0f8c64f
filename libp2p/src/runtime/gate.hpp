// SPDX-License-Identifier: MIT
// The host's side of the state and the control page of <p2p/stream_device.h>.
#pragma once

#include "runtime/control.h"
#include "runtime/runtime.hpp"

#include <algorithm>
#include <bit>

namespace p2p::detail {

class Gate {
public:
    /// `layout` is the state at frame 0, without the control page. Only a persistent kernel needs
    /// the addresses of the `slots`.
    Gate(Runtime& runtime, const p2p_stream& layout, std::vector<std::uint64_t> slots = {})
        : runtime_(runtime), layout_(layout), slots_(std::move(slots)),
          control_(runtime.allocate_host(sizeof(p2p_control_page))),
          state_(runtime.allocate_device(sizeof layout_ + std::span(slots_).size_bytes())) {
        layout_.persistent = slots_.empty() ? 0 : 1;
        std::ranges::fill(control_.host, std::byte{0});
    }

    // No kernel may be using the gate during these three calls.
    /// Forgets everything but the followers.
    void clear() {
        std::ranges::fill(control_.host.first(offsetof(p2p_control_page, followers)), std::byte{0});
    }
    /// Writes the state for a ring whose host waits, which the application's kernels may read.
    void publish() { upload(layout_); }
    /// Prepares for libp2p's kernels to go on after `frames` frames. They store the credit at the
    /// address `credit`, unless that is 0.
    void arm(std::uint64_t frames = 0, std::uint64_t credit = 0) {
        if (layout_.control == 0)
            layout_.control = runtime_.address(control_);
        p2p_stream state = layout_;
        state.credit = credit;
        state.acquired = state.released = completed() = frames;
        state.ready = std::max<std::uint64_t>(frames, state.lag);
        state.next_slot = frames == 0 ? 0 : std::uint32_t(frames % state.slots);
        waiting() = 0;
        upload(state);
    }

    [[nodiscard]] const GpuMemory& state() const { return state_; }
    [[nodiscard]] const GpuMemory& control() const { return control_; }

    [[nodiscard]] p2p_control_page& page() const {
        return *reinterpret_cast<p2p_control_page*>(control_.host.data());
    }
    [[nodiscard]] std::atomic_ref<unsigned long> orders() const {
        return std::atomic_ref(page().stream.orders);
    }
    [[nodiscard]] std::atomic_ref<unsigned long> completed() const {
        return std::atomic_ref(page().stream.completed);
    }
    [[nodiscard]] std::atomic_ref<unsigned long> waiting() const {
        return std::atomic_ref(page().stream.waiting);
    }
    [[nodiscard]] unsigned status() const { return std::atomic_ref(page().stream.status); }

    /// Returns the GPU's addresses of the words that hold the status.
    [[nodiscard]] std::vector<std::uint64_t> status_words(Runtime& runtime) const {
        return {runtime.address(state_) + offsetof(p2p_stream, status),
                runtime.address(control_) + offsetof(p2p_stream_control, status)};
    }

private:
    void upload(const p2p_stream& state) {
        const auto head = std::bit_cast<std::array<std::uint64_t, sizeof state / 8>>(state);
        std::vector<std::uint64_t> words = slots_;
        words.insert(words.begin(), head.begin(), head.end());
        runtime_.upload(state_, std::as_bytes(std::span(words)));
    }

    Runtime& runtime_;
    p2p_stream layout_;
    std::vector<std::uint64_t> slots_;
    GpuMemory control_;
    GpuMemory state_;
};

/// What a trial uses. It leaves the marker as it was, the slot zeroed and the credit undefined.
struct Trial {
    Runtime& runtime;
    const Shared<Marker>& marker;
    const Shared<Pin>& slot;
    const Shared<Pin>* credit = nullptr; ///< null if the GPU will not write the host's index
    bool persistent = false;
};

/// Returns why a kernel must not wait on this system, as far as that is known without a trial.
std::optional<Error> objection_to_waiting(const Runtime& runtime);

/// Loads the kernels, and shows that a waiting one sees the marker and the host's orders, and that
/// the GPU then reads new data from lines that it had cached. The CPU takes the card's part. Throws
/// if it cannot.
void run_trial(const Trial& trial);
/// Does the same in scratch memory, because a card may be using the real memory.
void run_trial(Runtime& runtime, const Peer& peer, StreamMemory memory, bool with_credit);

} // namespace p2p::detail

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
    /// `layout` is the state at frame 0, without the control page. The state is in the GPU's memory
    /// if the GPU waits, and otherwise in system RAM.
    Gate(Runtime& runtime, const p2p_stream& layout, std::vector<std::uint64_t> slots, bool on_gpu)
        : runtime_(runtime), layout_(layout), slots_(std::move(slots)),
          control_(runtime.allocate_host(sizeof(p2p_control_page))) {
        const std::uint64_t size = sizeof layout_ + std::span(slots_).size_bytes();
        state_ = on_gpu ? runtime.allocate_device(size) : runtime.allocate_host(size);
        layout_.control = on_gpu ? runtime.address(control_) : 0;
        layout_.ready = layout_.lag;
        std::ranges::fill(page().followers, 0);
        rewind();
    }

    /// Goes back to frame 0. No kernel may be using the gate.
    void rewind() {
        std::ranges::fill(control_.host.first(offsetof(p2p_control_page, followers)), std::byte{0});
        const auto head = std::bit_cast<std::array<std::uint64_t, sizeof layout_ / 8>>(layout_);
        std::vector<std::uint64_t> words = slots_;
        words.insert(words.begin(), head.begin(), head.end());
        const std::span bytes = std::as_bytes(std::span(words));
        if (state_.host.empty())
            runtime_.upload(state_, bytes);
        else
            std::ranges::copy(bytes, state_.host.begin());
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
    [[nodiscard]] unsigned status() const {
        return std::atomic_ref(layout_.control != 0
                                   ? page().stream.status
                                   : reinterpret_cast<p2p_stream*>(state_.host.data())->status);
    }

    /// Returns the GPU's addresses of the words that hold the status.
    [[nodiscard]] std::vector<std::uint64_t> status_words(Runtime& runtime) const {
        std::vector words = {runtime.address(state_) + offsetof(p2p_stream, status)};
        if (layout_.control != 0)
            words.push_back(layout_.control + offsetof(p2p_stream_control, status));
        return words;
    }

private:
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

} // namespace p2p::detail

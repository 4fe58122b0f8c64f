// SPDX-License-Identifier: MIT
// The host's side of the state and the control page of <p2p/stream_device.h>.
#pragma once

#include "runtime/control.h"
#include "runtime/runtime.hpp"

namespace p2p::detail {

class Gate {
public:
    /// `layout` is the state at frame 0, without the control page. The state is in the GPU's memory
    /// if the GPU waits, and otherwise in system RAM.
    Gate(Runtime& runtime, const p2p_stream& layout, std::vector<std::uint64_t> slots, bool on_gpu);

    /// Goes back to frame 0. No kernel may be using the gate.
    void rewind();

    [[nodiscard]] const GpuMemory& state() const { return state_; }
    [[nodiscard]] const GpuMemory& control() const { return control_; }
    /// Returns the state's status word. The GPU must not be the one that waits.
    [[nodiscard]] std::atomic_ref<unsigned> host_status() const;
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

/// Loads the kernels, and shows that a waiting one sees the marker and the host's orders, and that
/// the GPU then reads new data from lines that it had cached. The CPU takes the card's part. Throws
/// if it cannot.
void run_trial(const Trial& trial);

} // namespace p2p::detail

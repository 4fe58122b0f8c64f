// SPDX-License-Identifier: MIT
#pragma once

#include "lease.hpp"

namespace binding {

/// Returns whether this process has loaded a runtime that finds a GPU.
bool has_gpu();

/// A capture ring. Its functions are called with the GIL, which they release while they block.
class Ring {
public:
    /// `gpu` is an index, -1 for the current GPU, or empty for the CPU.
    Ring(const std::string& peer, Layout frames, p2p::RingOptions options, std::optional<int> gpu,
         std::uintptr_t stream);

    /// Gives the ring its stop function.
    void start(std::function<bool()> stop);
    /// Returns null at the end of the frames.
    std::shared_ptr<Lease> next();
    /// Ends the frames, and waits until the GPU has finished those that were taken.
    void drain();
    void cancel();
    /// Has gpup2p stop the card, unless the stop function does.
    void abort();
    /// Returns false if the stop function did, and passes on its exception.
    bool close();
    [[nodiscard]] std::uint64_t completed() const {
        return core_ ? core_->completed() : completed_;
    }

    const std::shared_ptr<Common> common = std::make_shared<Common>();
    /// These stay readable after the ring is closed.
    p2p::detail::RingLayout layout;
    bool gpu_waits = false;

private:
    const std::chrono::nanoseconds timeout_;
    RingCore::Handle core_; ///< is null once the ring is closed
    std::optional<p2p::StopGuard> guard_;
    std::stop_source ending_;
    bool cancelled_ = false;
    std::uint64_t completed_ = 0;
};

} // namespace binding

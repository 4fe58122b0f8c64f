// SPDX-License-Identifier: MIT
// The checks in which the real card writes under a waiting GPU kernel. The CPU's writes cannot
// stand for the card's here, because the GPU may treat the two differently.
#pragma once

#include "session.hpp"
#include "support/verify/settings.hpp"

namespace cli::selftest {

/// Each check that needs a transfer runs the command once more. All throw Unavailable where the GPU
/// cannot wait.
class CardChecks {
public:
    /// `subject.peer` must have been opened for DMA.
    CardChecks(const Session& session, const Subject& subject, const verify::Settings& settings)
        : session_(session), subject_(subject), settings_(settings) {}

    /// Checks that a running kernel sees the card's marker.
    std::string check_marker();
    /// Checks that the data was complete when the kernel of check_marker() saw the marker.
    [[nodiscard]] std::string check_order() const;
    /// Checks that kernels read the card's data from lines that the GPU had cached.
    std::string check_caches();

private:
    /// How many words differed from what the card finally left in the slot.
    struct Stale {
        std::size_t in_waiting_kernel;
        std::size_t behind_barrier;
    };

    Stale transfer(bool cache_first);
    /// Returns once the command has ended, and the host has seen the card's marker.
    void run_card(p2p::StreamRing& ring, std::uint64_t size) const;

    const Session& session_;
    Subject subject_;
    const verify::Settings& settings_;
    std::shared_ptr<_cl_program> program_;
    std::optional<Stale> uncached_;
};

} // namespace cli::selftest

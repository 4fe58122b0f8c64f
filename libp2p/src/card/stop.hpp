// SPDX-License-Identifier: MIT
// The implementation of StopGuard, which rings share.
#pragma once

#include "base/owner.hpp"
#include "link/link.hpp"

#include <mutex>

namespace p2p::detail {

/// The pins that one transfer uses.
struct PinGroup {
    std::vector<std::shared_ptr<Object>> objects;
    /// The handles of further pins for the card of the first object, which the group does not own.
    std::vector<std::uint32_t> borrowed = {};

    /// Has gpup2p stop the card's DMA to the pins now. The objects keep their contents.
    void stop_card() const noexcept;
    /// Says whether the card is known to have stopped. If so, a release frees the memory at once.
    void confirm(bool stopped) const noexcept;
};

class Stopper {
public:
    Stopper(PinGroup pins, StopFunction function, std::function<void()> prelude = {})
        : pins_(std::move(pins)), function_(std::move(function)), prelude_(std::move(prelude)) {}

    /// Is called when the guard is destroyed. It calls the prelude before run(), unless the
    /// function has been called.
    void end_scope() noexcept;

    /// Calls the function unless that has happened, and stops the card if it fails. Returns its
    /// result, or passes on its exception.
    bool run();

private:
    Owner owner_;
    std::recursive_mutex mutex_; ///< recursive, because the function may destroy its own ring
    PinGroup pins_;
    std::optional<StopFunction> function_;
    const std::function<void()> prelude_;
    bool succeeded_ = true;
};

} // namespace p2p::detail

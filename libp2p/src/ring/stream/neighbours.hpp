// SPDX-License-Identifier: MIT
#pragma once

#include "runtime/gate.hpp"

namespace p2p::detail {

/// A ring's place among those that share its stream. It tells the gates of each ring about the
/// playout rings, which a failed wait then fails too, in the order of the stream.
class Neighbour : Immovable {
public:
    /// Both of these throw if the stream would have too many playout rings.
    Neighbour(Runtime& runtime, const Gate& gate, bool plays_out);
    /// Says that the ring has gates from now on.
    void begin_leading(Runtime& runtime);
    ~Neighbour() { leave(); }

    /// Returns whether a gate that is running may still write to this ring's status.
    bool leave() noexcept;
    /// Sets `is_reported` in each ring of the stream whose wait has failed.
    void report_for_leaders() const;

    std::atomic<bool> is_reported = false;

private:
    void lead(Neighbour& follower, Runtime& runtime);

    const std::pair<const void*, int> stream_;
    const Gate& gate_;
    bool has_gates_ = false;
    const bool plays_out_;
    std::vector<std::uint64_t> status_words_; ///< is empty until a gate needs them
};

} // namespace p2p::detail

// SPDX-License-Identifier: MIT
#pragma once

#include "base/worker.hpp"

#include <p2p/internal/fd.hpp>

#include <map>

namespace p2p::detail {

class Meter;

/// Publishes the figures of this process's rings. While there are any, it has one thread and one
/// descriptor. If it cannot get those, the rings work all the same.
class Publisher : Immovable {
public:
    Publisher();

    /// Does nothing if the meter has been added.
    void add(Meter& meter);
    /// The publisher does not use the meter after this.
    void remove(Meter& meter) noexcept;
    /// Has exit() end the looks at the rings before a GPU's runtime frees their memory.
    void end_before_runtimes();

    /// Guards the publisher and its meters. It is held across fork(), so nothing may wait under it.
    std::mutex mutex;

private:
    void start_publishing() noexcept;
    Worker::Clock::duration publish();

    std::map<Meter*, std::uint64_t> ids_;
    std::uint64_t last_id_ = 0;
    Fd file_;
    std::unique_ptr<Worker> worker_;
    std::once_flag exit_handled_;
    std::atomic<bool> is_exiting_ = false;
};

inline Publisher& publisher() { return immortal<Publisher>(); }

} // namespace p2p::detail

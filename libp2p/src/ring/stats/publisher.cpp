// SPDX-License-Identifier: MIT
#include "ring/stats/publisher.hpp"

#include "ring/stats/format.hpp"
#include "ring/stats/meter.hpp"

#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;
using Clock = Worker::Clock;

namespace {

constexpr Clock::duration shortest_period = 100ms;
constexpr Clock::duration longest_period = 500ms;

// Installs the handlers before any thread can fork.
[[maybe_unused]] const Publisher& installed = publisher();

} // namespace

// A child has no thread, and must not show its parent's rings as its own.
Publisher::Publisher() {
    ::pthread_atfork([] { publisher().mutex.lock(); }, [] { publisher().mutex.unlock(); },
                     [] {
                         Publisher& self = publisher();
                         static_cast<void>(self.worker_.release());
                         self.file_ = {};
                         self.ids_.clear();
                         self.mutex.unlock();
                     });
}

void Publisher::add(Meter& meter) {
    const std::scoped_lock lock(mutex);
    ids_.emplace(&meter, ++last_id_);
    start_publishing();
}

void Publisher::start_publishing() noexcept try {
    if (!file_)
        file_ = Fd(::memfd_create(published_name, MFD_CLOEXEC));
    // Even without a file, the looks keep the times in stats() true.
    if (!worker_) {
        worker_ = std::make_unique<Worker>("gpup2p-stats", [this, first = true]() mutable {
            return std::exchange(first, false) ? shortest_period : publish();
        });
    }
} catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the next ring tries again
}

void Publisher::remove(Meter& meter) noexcept {
    std::unique_ptr<Worker> unused; // its thread may be waiting for the lock
    const std::scoped_lock lock(mutex);
    ids_.erase(&meter);
    if (ids_.empty()) {
        unused = std::move(worker_);
        file_ = {};
    }
}

void Publisher::end_before_runtimes() {
    // exit() calls the newest handler first, and the runtime has been loaded by now.
    std::call_once(exit_handled_, [] {
        static_cast<void>(std::atexit([] {
            publisher().is_exiting_ = true;
            // A signal handler may have called exit() on the thread that has the lock.
            for (int tries = 0;
                 tries < 100 && !std::unique_lock(publisher().mutex, std::try_to_lock); ++tries)
                std::this_thread::sleep_for(1ms);
        }));
    });
}

Clock::duration Publisher::publish() try {
    const std::scoped_lock lock(mutex);
    if (is_exiting_)
        return 1h;
    const Clock::time_point start = Clock::now();
    std::vector<PublishedRing> rings;
    rings.reserve(ids_.size());
    for (const auto& [meter, id] : ids_)
        rings.emplace_back(meter->publish()).id = id;

    Heading heading = {.time = start.time_since_epoch() / 1ns, .rings = rings.size()};
    heading.checksum = checksum_of(heading, rings);
    const std::array parts = {iovec{&heading, sizeof heading},
                              iovec{rings.data(), std::span(rings).size_bytes()}};
    // A reader notices if this has failed. This thread blocks the SIGXFSZ of a limit on file sizes.
    [[maybe_unused]] const ssize_t written = ::pwritev(file_.get(), parts.data(), parts.size(), 0);
    // Each marker in VRAM is a round trip over PCIe, so many rings are looked at less often.
    return std::clamp((Clock::now() - start) * 500, shortest_period, longest_period);
} catch (const std::bad_alloc&) {
    return longest_period;
}

} // namespace p2p::detail

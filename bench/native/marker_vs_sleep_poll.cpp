// SPDX-License-Identifier: MIT
// The time from a marker write to the waiter's return, at 1,000 frames a second. The writer
// stores the word and raises no interrupt, as a card under the stub driver does.
#include "support/row.hpp"
#include "support/threads.hpp"

#include <p2p/marker.hpp>

#include <random>
#include <thread>
#include <unistd.h>

using namespace std::chrono_literals;
using bench::Clock;

namespace {

constexpr std::uint32_t turn = 500;    // frames before switching wait methods
constexpr std::uint32_t frames = 6000; // total for both methods
constexpr auto period = 1ms;

/// Each interval differs from the period by a uniformly distributed fraction of up to `jitter`.
void write_frames(std::uint32_t* word, double jitter, std::vector<Clock::time_point>& written) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> factor(1 - jitter, 1 + jitter);
    auto due = Clock::now();
    for (std::uint32_t frame = 0; frame < frames; ++frame) {
        due += std::chrono::duration_cast<Clock::duration>(period * factor(random));
        while ((written[frame] = Clock::now()) < due) {
        }
        __atomic_store_n(word, frame + 1, __ATOMIC_RELEASE);
        // Like a real card, do not catch up in a burst after a delay.
        due = written[frame] - due > period / 2 ? written[frame] : due;
    }
}

void measure(bench::Row row, double jitter, const std::vector<int>& cpus) {
    const auto marker = p2p::Marker::host(p2p::Peer::open("software"));
    auto* word = reinterpret_cast<std::uint32_t*>(marker.pin().map().data());
    std::vector<Clock::time_point> written(frames);
    const std::jthread card([&] {
        bench::run_on(cpus[1]);
        write_frames(word, jitter, written);
    });

    bench::run_on(cpus[0]);
    double busy = 0;
    double elapsed = 0;
    for (std::uint32_t first = 0; first < frames; first += turn) {
        const bool ours = first / turn % 2 == 0;
        const double cpu_before = bench::thread_cpu_seconds();
        const auto start = Clock::now();
        for (std::uint32_t frame = first; frame < first + turn; ++frame) {
            if (ours)
                (void)marker.wait(frame + 1);
            else
                while (__atomic_load_n(word, __ATOMIC_ACQUIRE) <= frame)
                    usleep(100);
            (ours ? row.ours : row.baseline).push_back(bench::seconds_since(written[frame]) * 1e6);
        }
        busy += ours ? bench::thread_cpu_seconds() - cpu_before : 0;
        elapsed += ours ? bench::seconds_since(start) : 0;
    }
    row.print();
    bench::Row{.name = row.name + "_cpu",
               .unit = "% of a core",
               .at_most = row.at_most != 0 ? 0.25 : 0,
               .note = "the default wait's CPU time; the baseline is a whole core",
               .ours = {100 * busy / elapsed},
               .baseline = {100}}
        .print();
}

} // namespace

int main() {
    const std::vector<int> cpus = bench::usable_cpus();
    if (cpus.size() < 2)
        return std::puts(R"({"name": "marker_vs_sleep_poll", "skipped": "it needs two CPUs"})") < 0;
    measure({.name = "marker_vs_sleep_poll", .unit = "us", .at_most = 0.2}, 0, cpus);
    measure({.name = "marker_vs_sleep_poll_jitter", .unit = "us"}, 0.3, cpus);
}

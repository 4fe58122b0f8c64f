// SPDX-License-Identifier: MIT
// Measures marker latency with two threads that signal each other through two markers. A sample is
// half the mean of a batch of round trips, because one trip takes about as long as reading the
// clock.
#include "support/row.hpp"
#include "support/threads.hpp"

#include <p2p/marker.hpp>

#include <thread>

namespace {

constexpr std::uint32_t batches = 20000;
constexpr std::uint32_t trips = 50;

struct Side {
    explicit Side(const p2p::Peer& peer)
        : marker(p2p::Marker::host(peer)),
          word(reinterpret_cast<std::uint32_t*>(marker.pin().map().data())) {}

    void write(std::uint32_t count) const { __atomic_store_n(word, count, __ATOMIC_RELEASE); }

    void wait(bool ours, std::uint32_t count) const {
        if (ours)
            (void)marker.wait(count, p2p::forever, options);
        else
            while (__atomic_load_n(word, __ATOMIC_ACQUIRE) < count) {
            }
    }

    p2p::Marker marker;
    std::uint32_t* word;
    p2p::WaitOptions options{p2p::WaitPolicy::spin};
};

} // namespace

int main() {
    const std::vector<int> cpus = bench::usable_cpus();
    if (cpus.size() < 2)
        return std::puts(R"({"name": "marker_latency", "skipped": "it needs two CPUs"})") < 0;

    const auto peer = p2p::Peer::open("software");
    const Side ping(peer);
    const Side pong(peer);
    const std::jthread echo([&] {
        bench::run_on(cpus[1]);
        for (std::uint32_t count = 0; count < batches * trips; ++count) {
            ping.wait(count / trips % 2 == 0, count + 1);
            pong.write(count + 1);
        }
    });

    bench::run_on(cpus[0]);
    bench::Row row{.name = "marker_latency", .unit = "ns", .at_most = 1.1};
    for (std::uint32_t batch = 0, count = 0; batch < batches; ++batch) {
        const bool ours = batch % 2 == 0;
        const auto start = bench::Clock::now();
        for (std::uint32_t trip = 0; trip < trips; ++trip) {
            ping.write(++count);
            pong.wait(ours, count);
        }
        (ours ? row.ours : row.baseline).push_back(bench::seconds_since(start) * 1e9 / trips / 2);
    }
    row.print();
}

// SPDX-License-Identifier: MIT
// What a ring costs among hundreds of others.
#include "native/shapes.hpp"

#include <semaphore.h>

#include <cstring>
#include <list>

namespace {

constexpr std::size_t crowd = 500;

std::vector<p2p::FrameRing> open_rings(std::size_t count, std::uint64_t size) {
    std::vector<p2p::FrameRing> rings;
    while (rings.size() < count)
        rings.push_back(bench::software_ring({.frame_size = size}));
    return rings;
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void measure_opening(const bench::Size& size) {
    bench::Row row = {.name = std::string("many_rings_open_") + size.name,
                      .unit = "us",
                      .at_most = 1.5,
                      .note = "one more ring beside 500 others, and beside one"};
    for (int round = 0; round < 10; ++round) {
        const auto others = open_rings(round % 2 == 0 ? crowd : 1, 4096);
        for (int i = 0; i < 100; ++i)
            (round % 2 == 0 ? row.ours : row.baseline).push_back(1e6 * bench::seconds_of([&] {
                                                                     open_rings(1, size.bytes);
                                                                 }));
    }
    row.print();
}

void measure_quiet_rings() {
    const p2p::SoftwareCard card;
    auto rings = open_rings(crowd, 4096);
    bench::Row frame = {.name = "many_rings_frame",
                        .unit = "ns",
                        .note = "a frame of each of 500 rings in turn, and frames of one"};
    bench::Row idle = {.name = "many_rings_idle",
                       .unit = "% of a core",
                       .at_most = 0.01,
                       .note = "500 rings without frames; the baseline is a whole core",
                       .baseline = {100}};
    for (int round = 0; round < 5; ++round) {
        frame.ours.push_back(bench::frame_cost(rings, 0.1));
        frame.baseline.push_back(bench::frame_cost(std::span(rings).first(1), 0.1));
        const double before = cpu_seconds();
        std::this_thread::sleep_for(std::chrono::seconds(1));
        idle.ours.push_back(100 * (cpu_seconds() - before));
    }
    frame.print();
    idle.print();
}

/// A stream of four slots between two threads, as a program would write it with semaphores.
class ByHand {
public:
    explicit ByHand(std::uint64_t size) : size_(size), slots_(4 * size) {}

    [[nodiscard]] std::uint64_t frames() const { return frames_; }

private:
    static void repeat(const std::stop_token& stop, sem_t& before, sem_t& after, auto action) {
        const std::stop_callback wake(stop, [&] { ::sem_post(&before); });
        for (std::uint64_t n = 0; ::sem_wait(&before) == 0 && !stop.stop_requested(); ++n) {
            action(n);
            ::sem_post(&after);
        }
    }

    std::uint64_t size_;
    std::vector<std::byte> slots_;
    std::atomic<std::uint64_t> frames_ = 0;
    sem_t empty_ = {};
    sem_t full_ = {};
    [[maybe_unused]] int status_ = ::sem_init(&empty_, 0, 4) | ::sem_init(&full_, 0, 0);
    std::jthread card_{[this](const std::stop_token& stop) {
        repeat(stop, empty_, full_,
               [this](std::uint64_t n) { std::memset(&slots_[n % 4 * size_], 1, size_); });
    }};
    std::jthread reader_{[this](const std::stop_token& stop) {
        repeat(stop, full_, empty_, [this](std::uint64_t n) { frames_ = n + 1; });
    }};
};

/// The same as a ring that the software peer plays.
class Played {
public:
    explicit Played(std::uint64_t size) : ring_(bench::software_ring({.frame_size = size})) {}

    [[nodiscard]] std::uint64_t frames() const { return ring_.counts().delivered; }

private:
    p2p::FrameRing ring_;
    std::jthread reader_{[this](const std::stop_token& stop) {
        while (!stop.stop_requested() && ring_.next(p2p::forever, stop)) {
        }
    }};
};

/// Returns the gigabytes a second of all streams together.
template <typename Stream>
double total_rate(std::size_t count, std::uint64_t size) {
    std::list<Stream> streams;
    while (streams.size() < count)
        streams.emplace_back(size);
    // The first round of the slots takes their page faults.
    for (const Stream& stream : streams) {
        while (stream.frames() < 4)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    const auto frames = [&] {
        std::uint64_t sum = 0;
        for (const Stream& stream : streams)
            sum += stream.frames();
        return sum;
    };
    const bench::Clock::time_point start = bench::Clock::now();
    const std::uint64_t before = frames();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    return static_cast<double>((frames() - before) * size) / bench::seconds_since(start) / 1e9;
}

void measure_streams(const bench::Size& size) {
    const std::size_t count = size.bytes > 16U << 20U ? 4 : 32;
    bench::Row row = {.name = std::string("many_rings_rate_") + size.name,
                      .unit = "GB/s",
                      .note = std::to_string(count) +
                              " played rings, and as many pairs of threads with semaphores"};
    for (int round = 0; round < 3; ++round) {
        row.ours.push_back(total_rate<Played>(count, size.bytes));
        row.baseline.push_back(total_rate<ByHand>(count, size.bytes));
    }
    row.print();
}

} // namespace

int main() {
    ::unsetenv("GPUP2P_SOFTWARE_FPS");
    for (const bench::Size& size : bench::sizes)
        measure_opening(size);
    measure_quiet_rings();
    for (const bench::Size& size : bench::sizes)
        measure_streams(size);
}

// SPDX-License-Identifier: MIT
#include "measure.hpp"

#include <p2p/copy.hpp>

#include <algorithm>
#include <thread>

namespace cli::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

double seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }

double percentile(std::vector<double> samples, std::size_t percent) {
    std::sort(samples.begin(), samples.end());
    return samples.at(samples.size() * percent / 100);
}

double thread_cpu_seconds() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return seconds(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

} // namespace

double median_seconds(const std::function<void()>& action) {
    action();
    std::vector<double> samples;
    // Reading uncached memory can take seconds, so slow actions get fewer runs.
    for (const auto end = Clock::now() + 200ms; samples.size() < 3 || Clock::now() < end;) {
        const auto start = Clock::now();
        action();
        samples.push_back(seconds(Clock::now() - start));
    }
    return percentile(samples, 50);
}

WaitCost measure_wait(const p2p::Marker& marker, p2p::WaitPolicy policy) {
    constexpr std::size_t writes = 500;
    const std::uint64_t first = marker.count() + 1;
    std::vector<Clock::time_point> written(writes);
    const auto start = Clock::now();
    const std::jthread writer([&] {
        for (std::size_t i = 0; i < writes; ++i) {
            // Spin rather than sleep, so that the writes are as evenly spaced as a card's.
            while ((written[i] = Clock::now()) < start + (i + 1) * 1ms)
                std::this_thread::yield();
            marker.advance(first + i);
        }
    });

    std::vector<double> latencies;
    latencies.reserve(writes);
    const double cpu_before = thread_cpu_seconds();
    for (std::size_t i = 0; i < writes; ++i) {
        (void)marker.wait(first + i, p2p::forever, {policy});
        latencies.push_back(seconds(Clock::now() - written[i]) * 1e6);
    }
    const double share = (thread_cpu_seconds() - cpu_before) / seconds(Clock::now() - start);
    return {percentile(latencies, 50), percentile(latencies, 99), 100 * share};
}

Bandwidth measure_cpu(std::span<std::byte> mapping) {
    std::vector<std::byte> ram(mapping.size(), std::byte{1});
    const double gigabytes = static_cast<double>(mapping.size()) / 1e9;
    return {gigabytes / median_seconds([&] { p2p::copy_to_mapping(mapping, ram); }),
            gigabytes / median_seconds([&] { p2p::copy_from_mapping(ram, mapping); })};
}

} // namespace cli::bench

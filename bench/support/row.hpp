// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Sleeps and then spins until `due`, because a card's timing is more precise than a sleep.
inline void pause_until(Clock::time_point due) {
    std::this_thread::sleep_until(due - std::chrono::microseconds(200));
    while (Clock::now() < due) {
    }
}

/// Calls `signal` after a pause, and returns the microseconds until `word` has become `value`.
template <typename Signal>
double time_reply(const volatile unsigned& word, unsigned value, Signal signal) {
    // The pause varies, so that the samples do not keep step with a polling loop.
    static std::minstd_rand random(1);
    pause_until(Clock::now() + std::chrono::nanoseconds(300'000 + random() % 50'000));
    if (word == value)
        throw std::runtime_error("the kernel did not wait");
    const Clock::time_point start = Clock::now();
    signal();
    for (unsigned polls = 1; word != value; ++polls) {
        if (polls % (1U << 24U) == 0 && seconds_since(start) > 10)
            throw std::runtime_error("the kernel did not answer");
    }
    return seconds_since(start) * 1e6;
}

inline void skip(const char* name, const char* why) {
    std::printf(R"({"name": "%s", "skipped": "%s"})"
                "\n",
                name, why);
}

/// One line of `make bench`. Alternate the two kinds of sample, so that both see the same load.
struct Row {
    std::string name;
    std::string unit = {};
    double at_most = 0; ///< the target for the ratio of the medians; set one of the two, or neither
    double at_least = 0;
    double ours_at_most = 0; ///< or a target in the unit itself
    double p99_at_most = 0;  ///< a further target, for the ratio of the 99th percentiles
    std::string note = {};   ///< must not contain quotes or backslashes
    std::vector<double> ours = {};
    std::vector<double> baseline = {};

    /// Writes the line that bench/run reads.
    void print() const {
        std::printf(R"({"name": "%s", "unit": "%s", "note": "%s")", name.c_str(), unit.c_str(),
                    note.c_str());
        if (at_most != 0)
            std::printf(R"(, "at_most": %g)", at_most);
        if (at_least != 0)
            std::printf(R"(, "at_least": %g)", at_least);
        if (ours_at_most != 0)
            std::printf(R"(, "ours_at_most": %g)", ours_at_most);
        if (p99_at_most != 0)
            std::printf(R"(, "p99_at_most": %g)", p99_at_most);
        print_side("ours", ours);
        print_side("baseline", baseline);
        std::puts("}");
        std::fflush(stdout);
    }

private:
    void print_side(const char* side, std::vector<double> samples) const {
        std::sort(samples.begin(), samples.end());
        const auto at = [&](std::size_t percent) {
            return samples.at(samples.size() * percent / 100);
        };
        // p99 is the slow tail, which for a rate is the low end.
        const bool rate = unit.ends_with("/s");
        std::printf(R"(, "%s": %.9g, "%s_p99": %.6g, "%s_iqr": %.6g, "%s_samples": %zu)", side,
                    at(50), side, at(rate ? 1 : 99), side, at(75) - at(25), side, samples.size());
    }
};

} // namespace bench

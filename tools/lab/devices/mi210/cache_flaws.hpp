// SPDX-License-Identifier: MIT
// The ways in which the model's caches can be made worse than documented. See docs/lab.md.
#pragma once

#include <map>
#include <sstream>
#include <stdexcept>
#include <string>

namespace mi210 {

enum CacheFlaw : unsigned {
    /// No access from outside probes the RW lines of L2. This alone is the pessimistic mode.
    unprobed_data = 1U << 0U,
    /// Nor does any probe the CC lines, such as a polled marker's.
    unprobed_marker = 1U << 1U,
    /// A packet's system-scope acquire leaves L2 alone.
    weak_packet_fence = 1U << 2U,
    /// A kernel's fence leaves L1 alone.
    weak_kernel_fence = 1U << 3U,
};

/// Turns names with commas between them into a set of CacheFlaw.
inline unsigned parse_cache_flaws(const std::string& list) {
    const std::map<std::string, unsigned> known = {{"documented", 0},
                                                   {"pessimistic", unprobed_data},
                                                   {"unprobed-marker", unprobed_marker},
                                                   {"weak-packet-fence", weak_packet_fence},
                                                   {"weak-kernel-fence", weak_kernel_fence}};
    unsigned flaws = 0;
    std::istringstream names(list);
    for (std::string name; std::getline(names, name, ',');) {
        if (!known.contains(name))
            throw std::runtime_error("the caches have no mode '" + name +
                                     "': use documented or pessimistic");
        flaws |= known.at(name);
    }
    return flaws;
}

} // namespace mi210

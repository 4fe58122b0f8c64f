// SPDX-License-Identifier: MIT
#pragma once

#include <array>

namespace p2p::detail {

/// A CUlaunchConfig for one work-item, with programmatic dependent launch.
struct OverlappingLaunch {
    /// A CUlaunchAttribute.
    struct Attribute {
        int programmatic_stream_serialization;
        alignas(8) std::array<int, 16> value;
    };
    static constexpr Attribute allowed = {6, {1}};

    explicit OverlappingLaunch(void* on) : stream(on) {}

    std::array<unsigned, 6> sizes = {1, 1, 1, 1, 1, 1};
    unsigned shared_memory = 0;
    void* stream;
    const Attribute* attributes = &allowed;
    unsigned count = 1;
};

} // namespace p2p::detail

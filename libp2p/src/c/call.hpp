// SPDX-License-Identifier: MIT
// Helpers for the C API. They validate arguments and convert C++ exceptions to status codes.
#pragma once

#include <p2p/marker.hpp>
#include <p2p/p2p.h>

struct p2p_peer {
    p2p::Peer peer;
};

namespace p2p::detail::c {

/// Stores the current exception for p2p_error_message(), and returns P2P_ERROR.
p2p_status fail() noexcept;

/// Throws an error with the code bad_argument.
[[noreturn]] void refuse(const std::string& cause);

/// Runs `body` and converts any exception to P2P_ERROR. Fails without running it if one of
/// `pointers` is null.
template <typename Body, typename... Pointers>
p2p_status call(Body body, const Pointers*... pointers) noexcept {
    try {
        if ((... || !pointers))
            refuse("a handle or an output is null");
        if constexpr (std::is_void_v<decltype(body())>)
            return body(), P2P_OK;
        else
            return body();
    } catch (...) {
        return fail();
    }
}

/// Converts `value` to an enumerator. Throws if it is greater than `last`.
template <typename Enum>
Enum enumerator(std::uint32_t value, Enum last, const char* what) {
    if (value > static_cast<std::uint32_t>(last))
        refuse("there is no " + std::string(what) + " " + std::to_string(value));
    return static_cast<Enum>(value);
}

inline Gpu gpu_for(const p2p_peer& peer, const char* selector) {
    return selector ? Gpu::find(selector) : Gpu::nearest(peer.peer);
}

inline std::chrono::nanoseconds duration(std::uint64_t timeout) {
    return std::chrono::nanoseconds(std::min<std::uint64_t>(timeout, forever.count()));
}

inline p2p_status status_of(WaitStatus status) {
    return status == WaitStatus::reached     ? P2P_OK
           : status == WaitStatus::timed_out ? P2P_TIMED_OUT
                                             : P2P_CANCELLED;
}

} // namespace p2p::detail::c

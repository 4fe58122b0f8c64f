// SPDX-License-Identifier: MIT
// Helpers for the C API. They validate arguments and convert C++ exceptions to status codes.
#pragma once

#include <p2p/internal/threads.hpp>
#include <p2p/marker.hpp>
#include <p2p/p2p.h>
#include <p2p/stop.hpp>

#include <cxxabi.h>

#include <algorithm>

struct p2p_peer {
    p2p::Peer peer;
};

struct p2p_pin {
    explicit p2p_pin(p2p::Pin made);

    p2p::Pin pin;
    std::vector<p2p_segment> segments;
    std::mutex mutex;
    std::shared_ptr<void> device_pointer; ///< is made on first use
};

struct p2p_marker {
    p2p::Marker marker;
};

namespace p2p::detail::c {

using Pointers = std::initializer_list<const void*>;

/// Stores the current exception for p2p_error_message(), and returns its status.
p2p_status fail() noexcept;

/// Throws an error with the code bad_argument.
[[noreturn]] void refuse(const std::string& cause);

/// Runs `body` and converts any exception to P2P_ERROR. Fails without running it if one of
/// `pointers` is null. The thread may be cancelled meanwhile.
template <typename Body>
p2p_status cancellable_call(Pointers pointers, Body body) {
    try {
        if (std::ranges::count(pointers, nullptr) != 0)
            refuse("a handle or an output is null");
        if constexpr (std::is_void_v<decltype(body())>)
            return body(), P2P_OK;
        else
            return body();
    } catch (const abi::__forced_unwind&) {
        throw;
    } catch (...) {
        return fail();
    }
}

/// Does the same for a function that is not a cancellation point.
template <typename Body>
p2p_status call(Pointers pointers, Body body) noexcept {
    const NoCancel no_cancel;
    return cancellable_call(pointers, body);
}

template <typename Handle>
void destroy(Handle* handle) noexcept {
    const NoCancel no_cancel;
    delete handle;
}

inline StopFunction stop_function(p2p_stop_function stop, void* data) {
    if (!stop)
        refuse("the stop function is null");
    return [=] { return stop(data) == 0; };
}

/// Converts `value` to an enumerator. Throws if it is greater than `last`.
template <typename Enum>
Enum enumerator(std::uint32_t value, Enum last, const char* what) {
    if (value > static_cast<std::uint32_t>(last))
        refuse("there is no " + std::string(what) + " " + std::to_string(value));
    return static_cast<Enum>(value);
}

struct Policy {
    WaitPolicy policy;
    bool interruptible;
};

inline Policy policy_of(std::uint32_t value) {
    const Policy result = {
        enumerator(value & ~P2P_WAIT_INTERRUPTIBLE, WaitPolicy::interrupt, "wait policy"),
        (value & P2P_WAIT_INTERRUPTIBLE) != 0};
    if (result.interruptible && result.policy == WaitPolicy::spin)
        refuse("a spinning wait cannot notice a signal");
    return result;
}

inline PinOptions pin_options(std::uint32_t flags) {
    if ((flags & ~P2P_PIN_SCATTERED) != 0)
        refuse("the pin's flags have an unknown bit");
    return {.contiguous = (flags & P2P_PIN_SCATTERED) == 0};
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

// SPDX-License-Identifier: MIT
/// @file
/// Stopping the card before its memory is freed. docs/stopping.md is an introduction.
#pragma once

#include <p2p/pin.hpp>

#include <concepts>
#include <functional>

namespace p2p {

namespace detail {
class Stopper;
} // namespace detail

/// The application's function that stops the card's DMA, and returns once the card is idle. It
/// takes no arguments, and returns either nothing or `bool`. It fails by throwing or by returning
/// false.
class StopFunction {
public:
    /// Wraps a function that fails only by throwing.
    template <std::invocable Function>
    requires std::is_void_v<std::invoke_result_t<Function&>> StopFunction(Function function)
        : function_([function = std::move(function)]() mutable { return function(), true; }) {}

    /// Wraps a function that returns whether the card has stopped.
    template <std::invocable Function>
    requires std::same_as < std::invoke_result_t<Function&>,
    bool > StopFunction(Function function) : function_(std::move(function)) {}

    /// Calls the function, and returns whether the card has stopped.
    bool operator()() const { return function_(); }

private:
    std::function<bool()> function_;
};

/// Calls a stop function when the scope ends, however it ends. If the function fails, gpup2p stops
/// the card. The guard keeps its pins' memory pinned until then, even if a `Pin` is destroyed
/// first. After a successful stop, releasing the pins frees their memory at once.
///
/// Create the guard before you start the card. For a ring, use `Ring::start()`. The function is
/// called at most once, even if the pins have been revoked, and not in a forked child.
class P2P_API StopGuard {
public:
    /// Guards a group of pins. For a marker, pass `Marker::pin()`. If the group has exactly one
    /// marker, that marker is made to depend on the other pins, as by `Marker::depend_on()`.
    /// @throws Error with `bad_argument` if `pins` is empty, or if a pin has been revoked.
    [[nodiscard]] StopGuard(const std::vector<std::reference_wrapper<const Pin>>& pins,
                            StopFunction stop);

    /// A `StopGuard` can be moved but not copied. Assigning to one stops what it guarded.
    StopGuard(StopGuard&&) noexcept = default;
    StopGuard& operator=(StopGuard&&) noexcept = default;

    /// Calls the stop function now, unless that has already happened. Unlike the destructor, it
    /// reports a failure. The memory keeps its contents either way.
    /// @return False if the function returned false, so that gpup2p stopped the card.
    /// @throws Whatever the function threw, after gpup2p has stopped the card.
    [[nodiscard]] bool stop() const;

private:
    friend detail::Access;
    P2P_LOCAL explicit StopGuard(const std::shared_ptr<detail::Stopper>& stopper);

    std::shared_ptr<detail::Stopper> stopper_; ///< its deleter calls the stop function
};

} // namespace p2p

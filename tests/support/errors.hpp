// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/error.hpp>

namespace test {

/// Returns the Error that `action` throws, or one with Reason::none if it does not throw.
template <typename Action>
p2p::Error error_of(Action&& action) {
    try {
        action();
    } catch (const p2p::Error& error) {
        return error;
    }
    return {p2p::Reason::none, "nothing was thrown"};
}

} // namespace test

/// The expression throws for that reason, named as in p2p::Reason. A mismatch shows the message.
#define CHECK_REFUSED(why, ...)                                                                    \
    do {                                                                                           \
        const p2p::Error refusal = test::error_of([&] { (void)(__VA_ARGS__); });                   \
        INFO(refusal.what());                                                                      \
        CHECK(std::string(to_string(refusal.reason())) == #why);                                   \
    } while (false)

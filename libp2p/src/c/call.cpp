// SPDX-License-Identifier: MIT
#include "c/call.hpp"

#include <array>
#include <cstdio>

namespace p2p::detail::c {
namespace {

// These buffers have a fixed size, so that an out-of-memory error can be reported too.
thread_local std::array<char, 2048> last_message;
thread_local std::array<char, 32> last_reason;

void keep(Reason reason, const char* message) {
    const std::string_view name = to_string(reason);
    std::snprintf(last_reason.data(), last_reason.size(), "%.*s", static_cast<int>(name.size()),
                  name.data());
    std::snprintf(last_message.data(), last_message.size(), "%s", message);
}

} // namespace

p2p_status fail() noexcept {
    try {
        throw;
    } catch (const Error& error) {
        if (error.reason() == Reason::interrupted && Interruptible::current() != nullptr)
            return P2P_INTERRUPTED;
        keep(error.reason(), error.what());
    } catch (const std::bad_alloc&) {
        keep(Reason::no_memory, "out of memory: free some, and try again");
    } catch (const std::exception& error) {
        keep(Reason::system_error, error.what());
    }
    return P2P_ERROR;
}

void refuse(const std::string& cause) {
    throw Error(Reason::bad_argument, cause, "see <p2p/p2p.h>");
}

} // namespace p2p::detail::c

const char* p2p_error_message() { return p2p::detail::c::last_message.data(); }
const char* p2p_error_reason() { return p2p::detail::c::last_reason.data(); }

// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>

#include <mutex>
#include <utility>

namespace p2p::detail {

/// The base of a class that can be neither copied nor moved.
struct P2P_API Immovable {
    Immovable() = default;
    Immovable(const Immovable&) = delete;
    Immovable& operator=(const Immovable&) = delete;
};

/// Returns the only object of a type. It is never destroyed, because other threads and the
/// runtimes' callbacks may still use it while the process exits.
template <typename T>
T& immortal() {
    static T& object = *new T;
    return object;
}

/// Gives access to such an object, which is locked while this exists. There is one for each `T`.
template <typename T>
class Locked {
public:
    T& operator*() const { return state_.second; }
    T* operator->() const { return &state_.second; }
    void unlock() { lock_.unlock(); }

private:
    std::pair<std::mutex, T>& state_ = immortal<std::pair<std::mutex, T>>();
    std::unique_lock<std::mutex> lock_{state_.first};
};

} // namespace p2p::detail

// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>

#include <pthread.h>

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
    // Unlike the initialisation of a static variable, call_once() survives fork().
    static constinit std::once_flag once;
    static constinit T* object = nullptr;
    std::call_once(once, [] { object = new T; });
    return *object;
}

/// Gives access to such an object, which is locked while this exists. There is one for each `T`.
///
/// If fork() finds the object locked, it may be half changed, so the child starts with a new one.
/// fork() cannot wait for the lock instead, because a runtime may fork its linker under it.
template <typename T>
class Locked {
public:
    T& operator*() const { return state_.second; }
    T* operator->() const { return &state_.second; }
    void unlock() { lock_.unlock(); }

private:
    using State = std::pair<std::mutex, T>;

    static State& current() {
        static constinit std::once_flag once;
        static constinit State* state = nullptr;
        std::call_once(once, [] {
            state = new State;
            ::pthread_atfork(nullptr, nullptr, [] {
                if (!std::unique_lock(state->first, std::try_to_lock))
                    state = new State;
            });
        });
        return *state;
    }

    State& state_ = current();
    std::unique_lock<std::mutex> lock_{state_.first};
};

} // namespace p2p::detail

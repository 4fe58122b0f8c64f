// SPDX-License-Identifier: MIT
// The layer's threads release a step's objects only after its queue has moved on. A program that
// has released its finished queues may unload the runtime or exit, so that release waits for them.
#pragma once

#include "runtime.hpp"

#include <atomic>
#include <future>

namespace ocl {

/// The runtime's objects that a step keeps longest.
class Grip : Immovable {
public:
    static std::shared_ptr<Grip> take(cl_command_queue queue, Mem mem, Event gate);
    ~Grip();

    [[nodiscard]] cl_event gate() const { return gate_.get(); }
    /// Returns the gate's execution status.
    [[nodiscard]] cl_int gate_status() const { return peek_status(gate()); }
    /// Returns whether the step no longer holds its queue up.
    [[nodiscard]] bool is_over() const;
    /// Names a function that tells whether the GPU has got past the step without the host.
    void watch(std::function<bool()> passed);

    std::atomic<bool> finished = false;

private:
    Grip() = default;

    std::promise<void> gone_;
    Mem mem_;
    Event gate_;
    std::function<bool()> passed_;
    std::atomic<bool> is_watched_ = false;
};

/// The grips of one queue's steps.
class Grips {
public:
    struct Sign {
        cl_command_queue queue;
        std::weak_ptr<Grip> grip;
        std::shared_future<void> gone;
    };

    explicit Grips(cl_command_queue queue);
    /// Waits until nothing is left of the steps that are over. The queue need not exist any more.
    void await_release() const;

private:
    std::vector<Sign> signs_;
};

/// Starts one of the layer's threads, which never waits in await_release().
void start_own_thread(const char* name, std::function<void()> body);

} // namespace ocl

// SPDX-License-Identifier: MIT
// The host's part in a command. Three things stand in the queue for it:
//
//     gate (a command) -> the step, which then sets a user event -> tail (a command)
//
// So the runtime keeps the order. The tail must be a command that ROCm sends a packet for: when it
// dispatches directly, it is the hardware queue that waits for the user event.
#pragma once

#include "upstream.hpp"

#include <array>
#include <functional>

namespace ocl {

class Step {
public:
    /// `mem` is retained, which keeps its Buffer alive. `call` names the step in reports.
    Step(const Queue& queue, Event gate, cl_mem mem, const char* call);
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    virtual ~Step() = default;

    /// What the tail must wait for; valid while the step lives. Without the gate in it, NVIDIA's
    /// runtime never ends the tail of a gate that failed.
    [[nodiscard]] WaitList wait_list() const { return {cl_uint(list_.size()), list_.data()}; }

    /// Lets the queue go on, or with a negative status fails the command.
    void finish(cl_int status = CL_COMPLETE) const;
    /// Reports the exception in flight, and fails the command.
    void fail() const;

    /// The gate has completed. Runs in the runtime's callback, where no OpenCL call is safe, not
    /// even a release: so it only hands `self` to a thread.
    virtual void start(std::unique_ptr<Step> self) = 0;

    [[nodiscard]] cl_event gate() const { return gate_.get(); }
    [[nodiscard]] const Entry& entry() const { return entry_; }
    /// For each command that was given wait_list().
    void add_tail(const Event& tail) { tails_.push_back(retain(tail.get())); }

private:
    cl_context context_;
    const char* call_;
    Mem mem_;
    Event gate_;
    Event done_;
    /// Held until `done_` is set: PoCL frees a failed command that `done_` still points to.
    std::vector<Event> tails_;
    std::array<cl_event, 2> list_;
    Entry entry_;
};

/// A step that sends something out, unless a step that it comes after has failed. Jobs run one at a
/// time, on a thread of their own.
class Job final : public Step {
public:
    using Step::Step;
    void start(std::unique_ptr<Step> self) override;

    std::function<void()> work;
};

/// Starts `step` when its gate completes, or fails it when its gate fails. Flushes the queue.
void submit(const Queue& queue, std::unique_ptr<Step> step, const Event& tail);

/// Runs `body` on a thread that takes no signals and lasts as long as the process.
void start_thread(const char* name, std::function<void()> body);

} // namespace ocl

// SPDX-License-Identifier: MIT
// A step is work that the host does in the middle of a command queue, such as waiting for a marker
// or writing one. It is placed between two runtime commands:
//
//     gate (a command) -> the step, which then sets a user event -> tail (a command)
//
// The step starts when the gate completes, and the tail waits for the user event, so the runtime
// keeps the queue in order. The tail must be a command for which ROCm sends a packet, because in
// direct dispatch mode it is the hardware queue that waits for the user event.
//
// A step that fails completes its user event too, and only its ledger records the failure. Failing
// the event would not stop the later commands on ROCm, and PoCL would free them while it still uses
// them. So each queue keeps track of the steps that it depends on: its own, and those of the queues
// whose events it has waited for. That tells the layer which calls and events must report a
// failure, and when to send nothing.
#pragma once

#include "runtime.hpp"

#include <p2p/internal/threads.hpp>

#include <array>
#include <atomic>
#include <map>

namespace ocl {

/// The number of steps that are pending or have failed. While it is 0, there are no dependencies to
/// track.
[[gnu::visibility("hidden")]] extern std::atomic<std::size_t> unsettled_count;

inline bool all_settled() { return unsettled_count.load(std::memory_order_relaxed) == 0; }

enum class Outcome { completed, pending, failed };

/// Records the outcomes of one queue's steps, which are numbered in order.
struct Ledger;
/// A set of dependencies. For each queue's ledger, it includes all steps up to the given number.
using Upstream = std::map<std::shared_ptr<Ledger>, std::uint64_t>;

/// A step's entry in its queue's ledger. It calls no OpenCL function, so it is safe to use in a
/// callback.
class Entry : Immovable {
public:
    explicit Entry(cl_command_queue queue);
    ~Entry() { close(CL_COMPLETE); }

    /// Returns the worst outcome among the steps that this one depends on.
    [[nodiscard]] Outcome upstream() const;
    /// Records the step's status. Calls after the first have no effect.
    void close(cl_int status) const;

private:
    std::shared_ptr<Ledger> ledger_;
    std::uint64_t number_ = 0;
    Upstream upstream_;
};

/// Returns the pending and failed steps that `queue` depends on.
Upstream upstream_of(cl_command_queue queue);
/// Returns a negative status if one of the steps has failed, and otherwise CL_COMPLETE. It is safe
/// to use in a callback.
cl_int verdict_on(const Upstream& upstream);
/// Throws a Failure with `code` if one of the steps has failed.
void throw_if_failed(const Upstream& upstream, cl_int code);

/// Makes `queue` inherit the current dependencies of the queues that the events in `list` belong
/// to.
void follow(cl_command_queue queue, WaitList list);
/// Returns whether `queue` depends on a step that is still pending.
bool is_held_up(cl_command_queue queue);
/// Returns a new queue, after forgetting the destroyed one whose handle it may reuse.
cl_command_queue note_queue(cl_command_queue queue);

class Step : Immovable {
public:
    /// `mem` is retained, which keeps its Buffer alive. `call` names the step in reports.
    Step(const Queue& queue, Event gate, cl_mem mem, const char* call);
    /// Fails the command unless it has finished, so that the queue does not wait for ever.
    virtual ~Step();

    /// Returns the events that the tail must wait for. The list is valid while the step exists. It
    /// includes the gate, because otherwise NVIDIA's runtime never terminates the tail of a failed
    /// gate.
    [[nodiscard]] WaitList wait_list() const { return {cl_uint(list_.size()), list_.data()}; }

    /// Lets the queue continue. A negative status fails the command.
    void finish(cl_int status = CL_COMPLETE) const { end(status, CL_COMPLETE); }
    /// Ends a step whose gate has failed, so that the runtime is already failing what follows.
    void abandon(cl_int status) const { end(status, status); }
    /// Reports the current exception, and fails the command.
    void fail() const;

    /// Called when the gate has completed. It runs in the runtime's callback, where no OpenCL call
    /// is safe, not even a release. So it must only pass `self` to another thread.
    virtual void start(std::unique_ptr<Step> self) = 0;

    [[nodiscard]] cl_event gate() const { return gate_.get(); }
    [[nodiscard]] const Entry& entry() const { return entry_; }
    /// Call this for each command that was enqueued with wait_list().
    void add_tail(const Event& tail) { tails_.push_back(retain(tail.get())); }

    /// If set, this is called once the queue's ledger has recorded the step's status.
    std::function<void()> on_finish;

private:
    void end(cl_int status, cl_int for_runtime) const;

    cl_context context_;
    const char* call_;
    Mem mem_;
    Event gate_;
    Event done_;
    /// These are retained until `done_` is set. Otherwise PoCL would free a failed command that
    /// `done_` still points to.
    std::vector<Event> tails_;
    std::array<cl_event, 2> list_;
    Entry entry_;
    mutable bool finished_ = false;
};

/// A step that writes data or a signal to another device. It fails without writing if a step that
/// it depends on has failed. Jobs run one at a time on a dedicated thread.
class Job final : public Step {
public:
    using Step::Step;
    void start(std::unique_ptr<Step> self) override;

    std::function<void()> work;
};

/// Starts `step` when its gate completes, or fails it when its gate fails. Flushes the queue.
void submit(const Queue& queue, std::unique_ptr<Step> step, const Event& tail);

} // namespace ocl

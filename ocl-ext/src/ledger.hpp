// SPDX-License-Identifier: MIT
// Each queue keeps track of the steps (see step.hpp) that it depends on: its own, and those of the
// queues whose events it has waited for. That tells the layer which calls and events must report a
// failure, and when to send nothing.
#pragma once

#include "runtime.hpp"

#include <p2p/pin.hpp>

#include <atomic>
#include <map>

namespace ocl {

/// The number of pending steps, failed ledgers and sources. While it is 0, there are no
/// dependencies to track.
[[gnu::visibility("hidden")]] extern std::atomic<std::size_t> unsettled_count;

inline bool all_settled() { return unsettled_count.load(std::memory_order_relaxed) == 0; }

/// `lost` says that a Source has been revoked.
enum class Outcome { completed, pending, lost, failed };

/// Records the outcomes of one queue's steps, which are numbered in order.
struct Ledger;
/// A set of dependencies. For each queue's ledger, it includes all steps up to the given number.
using Upstream = std::map<std::shared_ptr<Ledger>, std::uint64_t>;

/// Returns the worst outcome among the steps.
Outcome outcome_of(const Upstream& upstream);

/// A step's entry in its queue's ledger. It calls no OpenCL function, so it is safe to use in a
/// callback.
class Entry : Immovable {
public:
    explicit Entry(cl_command_queue queue);
    ~Entry() { close(CL_COMPLETE); }

    /// Returns the worst outcome among the steps that this one depends on.
    [[nodiscard]] Outcome upstream() const { return outcome_of(upstream_); }
    /// Records the step's status. Calls after the first have no effect.
    void close(cl_int status) const;

private:
    std::shared_ptr<Ledger> ledger_;
    std::uint64_t number_ = 0;
    Upstream upstream_;
};

/// A buffer whose contents are lost if its pin is revoked, because the runtime reaches it through
/// the pin's mapping. The queues that have waited for it fail from then on.
class Source : Immovable {
public:
    explicit Source(const p2p::Pin& pin);
    ~Source();

    void feed(cl_command_queue queue) const;

private:
    std::shared_ptr<Ledger> ledger_;
};

/// Returns the pending and failed steps that `queue` depends on.
Upstream upstream_of(cl_command_queue queue);
/// Returns a negative status if one of the steps has failed, and otherwise CL_COMPLETE. It is safe
/// to use in a callback.
cl_int verdict_on(const Upstream& upstream);
/// Throws a Failure with `code` if one of the steps has failed.
void throw_if_failed(const Upstream& upstream, cl_int code);

/// Returns the steps that an event's command depends on. Its queue may have been released.
Upstream upstream_of(cl_event event);
/// Makes `queue` inherit the dependencies of the events in `list`, and the current ones of their
/// queues.
void follow(cl_command_queue queue, WaitList list);
/// Returns whether `queue` depends on a step that is still pending.
bool is_held_up(cl_command_queue queue);
/// Returns a new queue, after forgetting the destroyed one whose handle it may reuse.
cl_command_queue note_queue(cl_command_queue queue);
/// Adds `change` to the program's references to a queue. Forgets the queue and returns true if none
/// is left.
bool count_references(cl_command_queue queue, int change);

} // namespace ocl

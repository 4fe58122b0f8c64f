// SPDX-License-Identifier: MIT
// Tracks which steps (see step.hpp) each queue depends on: its own, and those of the queues whose
// events it has waited for. The runtime never learns that a step has failed, so this is how the
// layer knows which calls and events must report a failure, and when to send nothing.
#pragma once

#include "runtime.hpp"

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
/// Call this for every new queue, because it may reuse the handle of a destroyed one.
void forget_queue(cl_command_queue queue);

} // namespace ocl

// SPDX-License-Identifier: MIT
// Which steps a queue's commands come after: its own, and those of queues whose events it has
// waited for. The runtimes do not tell: ROCm runs on after a failed command, and so does PoCL with
// commands that are enqueued later.
#pragma once

#include "runtime.hpp"

#include <atomic>
#include <map>

namespace ocl {

/// Steps that are pending or have failed. At 0 no command comes after one that matters.
[[gnu::visibility("hidden")]] extern std::atomic<std::size_t> unsettled_count;

inline bool all_settled() { return unsettled_count.load(std::memory_order_relaxed) == 0; }

enum class Outcome { completed, pending, failed };

/// One queue's steps, by their numbers.
struct Ledger;
/// For each of some queues, its steps up to a number.
using Upstream = std::map<std::shared_ptr<Ledger>, std::uint64_t>;

/// A step's entry in its queue's ledger. Calls no OpenCL function, so a callback may use it.
class Entry {
public:
    explicit Entry(cl_command_queue queue);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { close(false); }

    /// The worst outcome among the steps that this one comes after.
    [[nodiscard]] Outcome upstream() const;
    /// Only the first call counts.
    void close(bool failed) const;

private:
    std::shared_ptr<Ledger> ledger_;
    std::uint64_t number_ = 0;
    Upstream upstream_;
};

/// From now on `queue` comes after whatever the queues of these events come after now.
void follow(cl_command_queue queue, WaitList list);
/// Whether a step that `queue` comes after has yet to end.
bool is_held_up(cl_command_queue queue);
/// Call for every new queue, as it may have the handle of an old one.
void forget_queue(cl_command_queue queue);

} // namespace ocl

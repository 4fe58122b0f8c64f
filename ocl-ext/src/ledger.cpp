// SPDX-License-Identifier: MIT
#include "step.hpp"

#include <algorithm>
#include <set>
#include <span>

namespace ocl {

std::atomic<std::size_t> unsettled_count = 0;

struct Ledger {
    [[nodiscard]] bool is_pending(std::uint64_t up_to) const {
        return !pending.empty() && *pending.begin() <= up_to;
    }
    [[nodiscard]] Outcome outcome(std::uint64_t up_to) const {
        if (first_failed <= up_to)
            return Outcome::failed;
        return is_pending(up_to) ? Outcome::pending : Outcome::completed;
    }

    std::uint64_t last = 0;
    std::set<std::uint64_t> pending;
    std::uint64_t first_failed = UINT64_MAX;
    cl_int first_failure = CL_COMPLETE;
};

namespace {

struct QueueState {
    std::shared_ptr<Ledger> own = std::make_shared<Ledger>();
    Upstream upstream;
};

/// Its lock guards the ledgers too.
using Queues = std::map<cl_command_queue, QueueState>;

/// Keeps the set from growing without limit, as a long-lived queue may depend on many others over
/// time.
void drop_completed(Upstream& upstream) {
    std::erase_if(upstream, [](const auto& steps) {
        return steps.first->outcome(steps.second) == Outcome::completed;
    });
}

} // namespace

Entry::Entry(cl_command_queue queue) {
    const Locked<Queues> all;
    QueueState& state = (*all)[queue];
    drop_completed(state.upstream);
    upstream_ = state.upstream;
    ledger_ = state.own;
    number_ = ++ledger_->last;
    state.upstream[ledger_] = number_;
    ledger_->pending.insert(number_);
    ++unsettled_count;
}

Outcome Entry::upstream() const {
    const Locked<Queues> all;
    Outcome worst = Outcome::completed;
    for (const auto& [ledger, up_to] : upstream_)
        worst = std::max(worst, ledger->outcome(up_to));
    return worst;
}

void Entry::close(cl_int status) const {
    const Locked<Queues> all;
    if (ledger_->pending.erase(number_) == 0)
        return;
    if (status >= 0) {
        --unsettled_count;
    } else if (number_ < ledger_->first_failed) {
        ledger_->first_failed = number_;
        ledger_->first_failure = status;
    }
}

Upstream upstream_of(cl_command_queue queue) {
    if (all_settled())
        return {};
    const Locked<Queues> all;
    const auto found = all->find(queue);
    if (found == all->end())
        return {};
    drop_completed(found->second.upstream);
    return found->second.upstream;
}

cl_int verdict_on(const Upstream& upstream) {
    if (upstream.empty())
        return CL_COMPLETE;
    const Locked<Queues> all;
    for (const auto& [ledger, up_to] : upstream) {
        if (ledger->first_failed == up_to)
            return ledger->first_failure;
        if (ledger->first_failed < up_to)
            return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return CL_COMPLETE;
}

void throw_if_failed(const Upstream& upstream, cl_int code) {
    if (verdict_on(upstream) < 0)
        throw Failure(code, "the queue depends on a wait, a signal or a bounce-buffer copy that "
                            "failed: create a new queue");
}

void follow(cl_command_queue queue, WaitList list) {
    if (!list.events || all_settled())
        return;
    for (cl_event event : std::span(list.events, list.count)) {
        // Invalid events are left for the runtime to reject. A user event has no queue.
        cl_command_queue source = nullptr;
        if (event)
            next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &source,
                                nullptr);
        const Locked<Queues> all;
        const auto found = all->find(source);
        if (source == queue || found == all->end())
            continue;
        Upstream& upstream = (*all)[queue].upstream;
        for (const auto& [ledger, up_to] : found->second.upstream)
            upstream[ledger] = std::max(upstream[ledger], up_to);
        drop_completed(upstream);
    }
}

bool is_held_up(cl_command_queue queue) {
    const Upstream upstream = upstream_of(queue);
    const Locked<Queues> all;
    return std::ranges::any_of(upstream, [](auto& on) { return on.first->is_pending(on.second); });
}

cl_command_queue note_queue(cl_command_queue queue) {
    Locked<Queues>()->erase(queue);
    return queue;
}

} // namespace ocl

// SPDX-License-Identifier: MIT
#include "ledger.hpp"

#include <algorithm>
#include <set>
#include <span>

namespace ocl {

std::atomic<std::size_t> unsettled_count = 0;

struct Ledger : Immovable {
    ~Ledger() { unsettled_count -= has_failed(UINT64_MAX - 1) ? 1 : 0; }

    [[nodiscard]] bool is_pending(std::uint64_t up_to) const {
        return !pending.empty() && *pending.begin() <= up_to;
    }
    [[nodiscard]] bool has_failed(std::uint64_t up_to) const { return first_failed <= up_to; }

    void fail(std::uint64_t number, cl_int status) {
        if (has_failed(number))
            return;
        unsettled_count += has_failed(UINT64_MAX - 1) ? 0 : 1;
        first_failed = number;
        first_failure = status;
    }

    [[nodiscard]] Outcome outcome(std::uint64_t up_to) {
        try {
            if (pin)
                pin->check();
        } catch (const p2p::Error&) {
            fail(up_to, CL_OUT_OF_RESOURCES);
        }
        if (has_failed(up_to))
            return last == 0 ? Outcome::lost : Outcome::failed;
        return is_pending(up_to) ? Outcome::pending : Outcome::completed;
    }

    const p2p::Pin* pin = nullptr; ///< of a living Source, whose ledger has no steps
    std::uint64_t last = 0;
    std::set<std::uint64_t> pending;
    std::uint64_t first_failed = UINT64_MAX;
    cl_int first_failure = CL_COMPLETE;
};

namespace {

struct QueueState {
    std::shared_ptr<Ledger> own = std::make_shared<Ledger>();
    Upstream upstream;
    int references = 1;
};

/// Its lock guards the ledgers too.
using Queues = std::map<cl_command_queue, QueueState>;

/// Keeps the set from growing without limit, as a long-lived queue may depend on many others over
/// time.
void drop_completed(Upstream& upstream) {
    std::erase_if(upstream, [](const auto& steps) {
        return !steps.first->pin && steps.first->outcome(steps.second) == Outcome::completed;
    });
}

void inherit(Upstream& heir, const Upstream& from) {
    for (const auto& [ledger, up_to] : from)
        heir[ledger] = std::max(heir[ledger], up_to);
    drop_completed(heir);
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

Outcome outcome_of(const Upstream& upstream) {
    if (upstream.empty())
        return Outcome::completed;
    const Locked<Queues> all;
    Outcome worst = Outcome::completed;
    for (const auto& [ledger, up_to] : upstream)
        worst = std::max(worst, ledger->outcome(up_to));
    return worst;
}

void Entry::close(cl_int status) const {
    const Locked<Queues> all;
    if (ledger_->pending.erase(number_) == 0)
        return;
    if (status < 0)
        ledger_->fail(number_, status);
    --unsettled_count;
}

Source::Source(const p2p::Pin& pin) : ledger_(std::make_shared<Ledger>()) {
    ledger_->pin = &pin;
    ++unsettled_count;
}

Source::~Source() {
    const Locked<Queues> all;
    static_cast<void>(ledger_->outcome(1)); // the last look, for commands that have just ended
    ledger_->pin = nullptr;
    --unsettled_count;
}

void Source::feed(cl_command_queue queue) const {
    (*Locked<Queues>())[queue].upstream[ledger_] = 1;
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
        if (ledger->outcome(up_to) >= Outcome::lost)
            return ledger->first_failed == up_to ? ledger->first_failure
                                                 : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return CL_COMPLETE;
}

void throw_if_failed(const Upstream& upstream, cl_int code) {
    if (verdict_on(upstream) < 0)
        throw Failure(code, "the queue depends on a wait, a signal or a bounce-buffer copy that "
                            "failed, or on a buffer that was revoked: create a new queue");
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
        const Upstream of_event = upstream_of(event);
        const Locked<Queues> all;
        Upstream& upstream = (*all)[queue].upstream;
        inherit(upstream, of_event);
        if (const auto found = all->find(source); source != queue && found != all->end())
            inherit(upstream, found->second.upstream);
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

bool count_references(cl_command_queue queue, int change) {
    const Locked<Queues> all;
    return ((*all)[queue].references += change) == 0 && all->erase(queue) != 0;
}

} // namespace ocl

// SPDX-License-Identifier: MIT
// Drives the ring's core through a random order of calls, and compares it with a model after each.
// One thread may be blocked in next() meanwhile, and another keeps reading the ring's state.
#pragma once

#include "support/catch.hpp"

#include <p2p/internal/ring_core.hpp>
#include <p2p/software_card.hpp>

#include <poll.h>

#include <future>
#include <random>
#include <set>
#include <thread>

namespace test {

class Model {
public:
    using Core = p2p::detail::RingCore;
    using Open = std::function<Core::Handle(const p2p::RingOptions&)>;

    Model(unsigned seed, p2p::Direction direction, const Open& open)
        : random_(seed), capture_(direction == p2p::Direction::capture), slots_(1 + below(4)),
          start_(below(2) == 0 ? 0 : 0xFFFF'FFFD),
          ring_(open(
              {.frame_size = 8,
               .slots = slots_,
               .direction = direction,
               .start = start_,
               .policy = below(2) == 0 ? p2p::WaitPolicy::adaptive : p2p::WaitPolicy::interrupt})),
          layout_(ring_->layout()) {}

    /// A failed check must not leave a thread blocked.
    ~Model() { ring_->close(); }
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    /// Adds the name of each transition and each outcome of next() to `seen`.
    void run(unsigned steps, std::set<std::string>& seen) {
        using Step = void (Model::*)();
        const std::vector<std::tuple<const char*, Step, int>> kinds = {
            {"send", &Model::send, 25},       {"next", &Model::next, 25},
            {"release", &Model::release, 22}, {"start", &Model::start, 6},
            {"stop", &Model::stop, 3},        {"token", &Model::interrupt, 3},
            {"reset", &Model::reset, 10},     {"cancel", &Model::cancel, 1},
            {"halt", &Model::halt, 1},        {"overrun", &Model::overrun, 1}};
        std::vector<int> weights;
        weights.reserve(kinds.size());
        for (const auto& kind : kinds)
            weights.push_back(std::get<int>(kind));
        std::discrete_distribution<std::size_t> choose(weights.begin(), weights.end());
        seen_ = &seen;
        observe();
        const unsigned last_open = steps - below(8);
        std::string history;
        for (unsigned step = 0; step <= steps; ++step) {
            const auto [name, action, weight] =
                step == last_open ? std::tuple{"close", &Model::close, 0} : kinds[choose(random_)];
            INFO((history += name + std::string(" ")));
            (this->*action)();
            if (blocked_.valid() && expected() != "blocks")
                judge(blocked_.get());
            compare();
        }
    }

private:
    using State = p2p::detail::RingState;
    using Halt = p2p::detail::Halt;
    static constexpr auto patience = std::chrono::seconds(60);

    struct Outcome {
        std::string kind;
        p2p::detail::FrameInfo frame;
    };

    struct ScriptedCard final : p2p::detail::Card {
        void start(const p2p::detail::RingLayout& /*layout*/, Failure given) override {
            fail = std::move(given);
        }
        Halt stop() override { return ++stops, answer; }

        Halt answer = Halt::idle;
        Failure fail;
        int stops = 0;
    };

    unsigned below(unsigned limit) { return unsigned(random_() % limit); }
    [[nodiscard]] bool on_gpu() const { return ring_->stream() != nullptr; }
    [[nodiscard]] bool is_live() const { return state_ <= State::stopped; }
    [[nodiscard]] std::uint64_t allowed() const { return credit_ + (capture_ ? slots_ : 0); }

    void enter(State state) {
        seen_->insert(std::to_string(int(state_)) + ">" + std::to_string(int(state)));
        state_ = state;
    }

    template <typename Action>
    static std::string reason_of(Action action) {
        try {
            action();
        } catch (const p2p::Error& error) {
            return std::string(to_string(error.reason()));
        }
        return "none";
    }

    void observe() {
        observer_ = std::jthread([this](const std::stop_token& stop) {
            for (; !stop.stop_requested(); std::this_thread::yield())
                static_cast<void>(std::tuple(ring_->counts(), ring_->completed(), ring_->state(),
                                             ring_->has_free_slot(), ring_->fd()));
        });
    }

    /// Returns what next() must do now.
    [[nodiscard]] std::string expected() const {
        if (state_ == State::failed)
            return failure_;
        if (!is_live())
            return "cancelled";
        if (overran_)
            return "bad_marker";
        if (done_ + (capture_ ? 0 : slots_) > next_)
            return "frame";
        return halted_ ? "peer_gone" : state_ == State::stopped ? "cancelled" : "blocks";
    }

    Outcome attempt(std::chrono::nanoseconds timeout, const std::stop_token& token = {}) {
        Outcome outcome;
        p2p::WaitStatus status = {};
        p2p::detail::Patience limit(timeout, token);
        outcome.kind = reason_of([&] { status = ring_->next(outcome.frame, limit); });
        if (outcome.kind == "none")
            outcome.kind = std::array{"frame", "blocks", "cancelled"}.at(std::size_t(status));
        return outcome;
    }

    void judge(const Outcome& outcome) {
        REQUIRE(outcome.kind == expected());
        seen_->insert(outcome.kind);
        if (outcome.kind == "bad_marker" || outcome.kind == "peer_gone") {
            failure_ = outcome.kind;
            enter(State::failed);
        } else if (outcome.kind == "frame") {
            REQUIRE(outcome.frame.number == next_);
            REQUIRE(outcome.frame.slot == next_ % slots_);
            if (!on_gpu() && capture_)
                REQUIRE(*static_cast<std::uint64_t*>(outcome.frame.data) == epoch_ + next_);
            else if (!on_gpu())
                *static_cast<std::uint64_t*>(outcome.frame.data) = epoch_ + next_;
            held_.insert(next_++);
        }
    }

    void next() {
        if (blocked_.valid())
            return;
        if (expected() != "blocks" || below(2) == 0)
            return judge(attempt({}));
        token_ = {};
        blocked_ = std::async(std::launch::async, [this, token = token_.get_token()] {
            return attempt(patience, token);
        });
    }

    void interrupt() {
        if (!blocked_.valid())
            return;
        token_.request_stop();
        REQUIRE(blocked_.get().kind == "cancelled");
        seen_->insert("token");
    }

    void send() {
        if (halted_ || overran_ || state_ == State::stopped || done_ >= allowed())
            return;
        std::uint64_t word = epoch_ + done_;
        const p2p::BusAddress slot = layout_.slots[done_ % slots_];
        if (capture_) {
            bus_.write(slot, std::as_bytes(std::span(&word, 1)));
        } else if (!on_gpu()) {
            bus_.read(slot, std::as_writable_bytes(std::span(&word, 1)));
            REQUIRE(word == epoch_ + done_);
        }
        bus_.signal(layout_.marker, std::uint32_t(start_ + ++done_));
    }

    void release() {
        REQUIRE(reason_of([&] { ring_->release(next_ + 1); }) == "bad_argument");
        if (held_.empty())
            return;
        const std::uint64_t number = *std::next(held_.begin(), below(unsigned(held_.size())));
        const bool in_turn = capture_ || on_gpu() || number == *held_.begin();
        REQUIRE(std::async(std::launch::async, [&] {
                    return reason_of([&] { ring_->release(number); });
                }).get() == (in_turn ? "none" : "bad_argument"));
        if (!in_turn)
            return;
        held_.erase(number);
        if (is_live() || (state_ == State::cancelled && (capture_ || !on_gpu())))
            credit_ = held_.empty() ? next_ : *held_.begin();
    }

    void start() {
        const auto card = std::make_shared<ScriptedCard>();
        card->answer = below(12) == 0 ? Halt::running : below(2) == 0 ? Halt::idle : Halt::unknown;
        const bool refused =
            card_ || state_ == State::closed || (on_gpu() && state_ != State::idle);
        const std::string reason = reason_of([&] { guard_ = ring_->start(card); });
        REQUIRE(reason == (state_ == State::failed ? failure_ : refused ? "bad_argument" : "none"));
        if (reason != "none")
            return;
        card_ = card;
        halted_ = false;
        if (is_live())
            enter(State::running);
    }

    /// Follows a call that must have stopped the card, if that ran.
    void note_stop() {
        if (!card_)
            return;
        REQUIRE(card_->stops == 1);
        stop_failed_ = std::exchange(card_, nullptr)->answer == Halt::running;
        if (state_ == State::running)
            enter(State::stopped);
    }

    void stop() {
        if (card_)
            REQUIRE(guard_->stop() == (card_->answer != Halt::running));
        note_stop();
    }

    void cancel() {
        ring_->cancel();
        if (is_live())
            enter(State::cancelled);
    }

    void halt() {
        if (!card_)
            return;
        std::async(std::launch::async, card_->fail, p2p::Error(p2p::Reason::peer_gone, "halted"))
            .get();
        halted_ = true;
        // A stream's supervisor would otherwise notice it at a time of its own.
        if (expected() == "peer_gone")
            next();
    }

    void overrun() {
        if (!is_live() || halted_)
            return;
        bus_.signal(layout_.marker, std::uint32_t(start_ + allowed() + 1));
        overran_ = true;
        next(); // before a release gives the card that credit
    }

    void reset() {
        if (blocked_.valid() || state_ == State::closed || (is_live() && below(8) != 0))
            return;
        observer_ = {};
        const std::string reason = reason_of([&] { ring_->reset(); });
        observe();
        if (held_.empty())
            note_stop();
        REQUIRE(reason == (!held_.empty() ? "bad_argument"
                           : stop_failed_ ? "peer_stopped"
                                          : "none"));
        if (reason != "none")
            return;
        enter(State::idle);
        done_ = next_ = credit_ = 0;
        halted_ = overran_ = false;
        epoch_ += 1000;
    }

    void close() {
        ring_->close();
        // The stop comes first, so a blocked call may learn of either.
        note_stop();
        enter(State::closed);
    }

    void compare() {
        REQUIRE(ring_->state() == state_);
        REQUIRE(ring_->counts().delivered == next_);
        // A stream's credit follows in a callback of its runtime.
        const auto credit = [&] { return bus_.load(layout_.credit) - std::uint32_t(start_); };
        for (const auto end = std::chrono::steady_clock::now() + patience;
             on_gpu() && credit() < credit_ && std::chrono::steady_clock::now() < end;)
            std::this_thread::yield();
        REQUIRE(credit() == credit_);
        pollfd entry = {ring_->fd(), POLLIN, 0};
        const bool ready = expected() != "blocks";
        REQUIRE(::poll(&entry, 1, ready ? 60'000 : 0) == (ready ? 1 : 0));
    }

    std::minstd_rand random_;
    const bool capture_;
    const std::uint32_t slots_;
    const std::uint64_t start_;
    p2p::SoftwareCard bus_;
    const Core::Handle ring_;
    const p2p::detail::RingLayout layout_;
    std::set<std::string>* seen_ = nullptr;

    State state_ = State::idle;
    std::string failure_;
    std::shared_ptr<ScriptedCard> card_; ///< is null unless the card runs
    std::optional<p2p::StopGuard> guard_;
    bool stop_failed_ = false;
    bool halted_ = false;
    bool overran_ = false;
    std::uint64_t epoch_ = 0; ///< makes each frame's first word differ from those before a reset
    std::uint64_t done_ = 0;
    std::uint64_t next_ = 0;
    std::uint64_t credit_ = 0;
    std::set<std::uint64_t> held_;

    std::stop_source token_;
    std::future<Outcome> blocked_;
    std::jthread observer_;
};

/// Runs the model with each seed, and checks that the runs have reached what they are meant to.
inline void run_models(unsigned seeds, const Model::Open& open) {
    const auto direction = GENERATE(p2p::Direction::capture, p2p::Direction::playout);
    std::set<std::string> seen;
    for (unsigned seed = 1; seed <= seeds; ++seed) {
        INFO("seed " << seed << ", direction " << int(direction));
        Model(seed, direction, open).run(150, seen);
    }
    // The digits are those of RingState.
    for (const char* each : {"frame", "blocks", "cancelled", "token", "bad_marker", "peer_gone",
                             "0>1", "1>2", "1>3", "1>4", "2>0", "3>0", "4>0", "2>5", "3>5", "4>5"})
        CHECK(seen.contains(each));
}

} // namespace test

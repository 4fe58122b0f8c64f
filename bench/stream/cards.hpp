// SPDX-License-Identifier: MIT
// The cards, each of which serves a ring and a hand-written loop alike. They store straight to
// memory, so that the software peer's own costs stay out of the figures. They raise the interrupt
// later, when they are idle, because a ring's thread may sleep on it while the GPU waits.
#pragma once

#include "session.hpp"
#include "support/threads.hpp"

namespace bench {

/// What a card knows about the memory that it fills, or reads.
struct Lane {
    Lane() = default;
    Lane(const Session& session, const p2p::Ring& ring)
        : marker(reinterpret_cast<unsigned*>(ring.marker().pin().map().data())),
          credit([&session, at = ring.credit_address()] { return session.card.load(at); }),
          interrupt([&session, at = ring.marker_address()](unsigned count) {
              session.card.signal(at, count);
          }) {
        for (const p2p::Pin& pin : ring.pins())
            slots.push_back(reinterpret_cast<unsigned*>(pin.map().data()));
    }

    [[nodiscard]] unsigned size() const { return unsigned(slots.size()); }
    [[nodiscard]] volatile unsigned& first_word(unsigned frame) const {
        return *slots[frame % size()];
    }

    volatile unsigned* marker = nullptr;
    std::function<unsigned()> credit;
    /// Takes the marker's present value.
    std::function<void(unsigned)> interrupt = [](unsigned /*count*/) {};
    std::vector<unsigned*> slots;
    unsigned sent = 0;
};

/// The first word of a frame. It fits a 16-bit sample.
inline unsigned stamp_of(unsigned frame) { return 1 + frame % 1009; }

/// A card that fills each slot as soon as it is free.
class EagerCard {
public:
    /// Without `stamps` it only moves the marker, for work that reads nothing.
    EagerCard(Lane& lane, bool stamps)
        : thread_([this, &lane, stamps](const std::stop_token& stop) {
              for (unsigned idle = 0; !stop.stop_requested();) {
                  const unsigned allowed = lane.credit() + lane.size();
                  if (allowed == lane.sent) {
                      if (++idle % 1024 == 0)
                          lane.interrupt(lane.sent);
                      continue;
                  }
                  if (stamps)
                      fill(lane, allowed);
                  *lane.marker = lane.sent = allowed;
                  idle = 0;
              }
          }) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }

    /// Returns for how many seconds it has been writing frames.
    [[nodiscard]] double busy() const { return busy_; }

private:
    void fill(const Lane& lane, unsigned end) {
        const Clock::time_point start = Clock::now();
        for (unsigned frame = lane.sent; frame != end; ++frame)
            lane.first_word(frame) = stamp_of(frame);
        std::atomic_thread_fence(std::memory_order_seq_cst);
        busy_ = busy_ + seconds_since(start);
    }

    std::atomic<double> busy_ = 0;
    std::jthread thread_;
};

/// One side of a comparison of rates.
struct Contender {
    Lane& lane;
    unsigned frames;                    ///< in each sample
    std::function<void(unsigned)> take; ///< queues the work for that many frames
    std::vector<double> rates = {};
    double seconds = 0;
    double card_seconds = 0;
};

/// Lets the contenders take turns beside an eager card. The first turn of each is a warm-up.
inline void race(const Session& session, const std::vector<Contender*>& contenders, unsigned turns,
                 bool stamps) {
    for (unsigned turn = 0; turn <= or_rehearsed(turns, 1); ++turn) {
        for (Contender* each : contenders) {
            const EagerCard card(each->lane, stamps);
            const Clock::time_point start = Clock::now();
            each->take(each->frames);
            session.gpu.finish();
            const double seconds = seconds_since(start);
            if (turn == 0)
                continue;
            each->rates.push_back(each->frames / seconds);
            each->seconds += seconds;
            each->card_seconds += card.busy();
        }
    }
}

inline void print_rates(Row row, const Contender& ours, const Contender& baseline) {
    row.unit = "frames/s";
    row.ours = ours.rates;
    row.baseline = baseline.rates;
    row.print();
}

/// One side of a comparison of latencies, at 1,000 frames a second.
struct Responder {
    Lane& lane;
    std::function<void(unsigned)> take;       ///< handles that many frames
    std::function<bool(unsigned)> answered;   ///< tells the card whether a frame has had its effect
    std::function<void(unsigned)> after = {}; ///< is what the card does then
    std::vector<double> times = {};           ///< in microseconds
    std::vector<double> load = {}; ///< in percent of a core, for all threads but the card's
};

/// Plays one turn of a card. Each interval is drawn from 1 ms plus or minus `jitter`.
inline void pace(Responder& side, unsigned frames, std::chrono::microseconds jitter) {
    // These frames wait for the loop to start, and teach an adaptive wait the period.
    const unsigned unmeasured = or_rehearsed(32, 2);
    static std::minstd_rand random(1);
    std::uniform_int_distribution<long> shift(-jitter.count(), jitter.count());
    const auto used = [] { return process_cpu_seconds() - thread_cpu_seconds(); };
    Lane& lane = side.lane;
    Clock::time_point due = Clock::now();
    Clock::time_point began;
    double used_before = 0;
    for (unsigned n = 0; n < frames; ++n) {
        if (n == unmeasured) {
            began = Clock::now();
            used_before = used();
        }
        const unsigned frame = lane.sent++;
        while (frame - lane.credit() >= lane.size()) {
        }
        lane.first_word(frame) = stamp_of(frame);
        const auto interval = std::chrono::microseconds(1000 + shift(random));
        due += interval;
        if (due < Clock::now()) // a card does not catch up after a stall
            due = Clock::now() + interval;
        while (Clock::now() < due) {
        }
        require(!side.answered(frame), "the work did not wait for its frame");
        const Clock::time_point start = Clock::now();
        *lane.marker = lane.sent;
        while (!side.answered(frame)) {
        }
        if (n >= unmeasured)
            side.times.push_back(seconds_since(start) * 1e6);
        lane.interrupt(lane.sent);
        if (side.after)
            side.after(frame);
    }
    side.load.push_back(100 * (used() - used_before) / seconds_since(began));
}

/// Lets the responders take turns of half a second.
inline void respond(const Session& session, const std::vector<Responder*>& sides, unsigned turns,
                    std::chrono::microseconds jitter = {}) {
    const unsigned frames = or_rehearsed(512, 64);
    for (unsigned turn = 0; turn < or_rehearsed(turns, 2); ++turn) {
        for (Responder* side : sides) {
            // If `take` throws, the card never ends. A plain thread then ends the process.
            std::thread card([&] { pace(*side, frames, jitter); });
            side->take(frames);
            card.join();
            session.gpu.finish();
        }
    }
}

} // namespace bench

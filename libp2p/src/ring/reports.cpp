// SPDX-License-Identifier: MIT
// What a frame's record says, and how many frames have been lost.
#include "marker/state.hpp"
#include "ring/consumer.hpp"
#include "ring/held.hpp"

#include <algorithm>

namespace p2p::detail {

namespace {

/// Returns how many frames the card has dropped while its two counts advanced.
std::uint64_t gap(std::uint64_t frames, std::uint64_t from_sequence, std::uint64_t to_sequence) {
    // A card that writes no sequence numbers leaves them at 0, and one may start again.
    const std::uint64_t counted = to_sequence - std::min(from_sequence, to_sequence);
    return counted - std::min(frames, counted);
}

} // namespace

WaitStatus RingCore::record(std::uint64_t number, p2p_record& record, Patience& patience,
                            std::uint32_t index) {
    {
        const std::scoped_lock order(order_);
        const Held& held = held_->find(number);
        if (index >= held.frames)
            throw Error(Reason::bad_argument, "the batch has no frame " + std::to_string(index),
                        "give an index below " + std::to_string(held.frames));
        if (keeps_newest()) {
            record = held.record;
            return WaitStatus::reached;
        }
    }
    const WaitStatus status = consumer_->wait_for_frame(number + index, patience);
    if (status == WaitStatus::reached)
        record = memory_->read_record(std::uint32_t((number + index) % times_.size()));
    return status;
}

/// Returns the frame from which the losses up to frame `number` are counted.
std::optional<RingCore::Landmark> RingCore::landmark(std::uint64_t number) const {
    if (reported_ || number == 0)
        return reported_;
    // A GPU that waits saves the first sequence number before it lets the card reuse that slot.
    std::optional<std::uint64_t> sequence;
    if (consumer_->ahead() != 0)
        sequence = memory_->read_record(0).sequence;
    device_fence();
    if (const std::optional<std::uint64_t> saved = consumer_->first_sequence())
        sequence = saved;
    return sequence ? std::optional(Landmark{0, *sequence}) : std::nullopt;
}

Report RingCore::interpret(std::uint64_t number, const p2p_record& record) {
    // The size of the application's own buffer may be unknown.
    const std::uint64_t size = memory_->blocks.empty()
                                   ? std::max(memory_->layout.frame_size,
                                              memory_->slots[number % times_.size()].data.size())
                                   : memory_->layout.frame_size;
    const bool too_long = size != 0 && record.length > size;
    Report report = {.sequence = record.sequence != 0 ? record.sequence : number,
                     .length = record.length == 0 || too_long ? size : record.length,
                     .damaged = too_long ||
                                (record.flags & (P2P_RECORD_ERROR | P2P_RECORD_TRUNCATED)) != 0};

    const std::optional<Landmark> last = landmark(number);
    if (!reported_ || number > reported_->number + 1)
        whole_from_ = number;
    if (report.damaged || report.length != size)
        whole_from_ = std::max(whole_from_, number + 1);
    if (last && record.sequence == 0)
        report.sequence = last->sequence + (number - last->number);
    if (last && last->number >= number) // it is repeated, or the application asks out of order
        return report;
    if (last)
        report.dropped_before = gap(number - last->number, last->sequence, report.sequence);
    dropped_.add(report.dropped_before);
    reported_ = {number, report.sequence};
    has_unreported_.store(false, std::memory_order_relaxed);
    return report;
}

Report RingCore::read_report(const FrameInfo& frame, std::uint64_t skipped) {
    const std::uint64_t end = frame.number + frame.frames;
    // A long overlap is not read again if it is known to be whole.
    const std::uint64_t fresh = frame.number + frame.repeated;
    const bool is_known =
        reported_ && whole_from_ <= frame.number && reported_->number + 1 >= fresh;
    Report total = {.dropped_before = skipped};
    dropped_.add(skipped);

    std::array<p2p_record, 128> buffer; // NOLINT(*-member-init): one frame must not pay for all
    for (std::uint64_t number = frame.number; number < end;) {
        const auto slot = std::uint32_t(number % times_.size());
        const bool skips = is_known && number < fresh;
        const std::span records = std::span(buffer).first(
            skips ? 1 : std::min({end - number, times_.size() - slot, buffer.size()}));
        memory_->read_records(slot, records);
        if (memory_->lead != 0 && is_overtaken(number)) // they may be those of later frames
            std::ranges::fill(records, p2p_record{});
        for (const p2p_record& record : records) {
            const Report report = interpret(number, record);
            if (number == frame.number)
                total.sequence = report.sequence;
            total.dropped_before += report.dropped_before;
            total.length += report.length * (skips ? frame.repeated : 1);
            total.damaged |= report.damaged;
            damaged_.add(report.damaged && number >= fresh ? 1 : 0);
            number = skips ? fresh : number + 1;
        }
    }
    return total;
}

WaitStatus RingCore::report(FrameInfo& frame, Patience& patience) {
    if (frame.report)
        return WaitStatus::reached;
    if (!memory_->is_capture())
        throw Error(Reason::bad_argument, "a frame to play has no report", "ask a captured frame");
    const std::uint64_t last = frame.number + frame.frames - 1;
    const WaitStatus status = consumer_->wait_for_frame(last, patience);
    if (status == WaitStatus::timed_out)
        return status;
    if (status == WaitStatus::cancelled && checked_count() <= last)
        throw Error(Reason::missing_frame,
                    "the ring has ended, and frame " + std::to_string(last) + " never came");
    const std::scoped_lock order(order_);
    static_cast<void>(held_->find(frame.number));
    if (!frame.report)
        frame.report = read_report(frame, 0);
    return WaitStatus::reached;
}

RingCore::Position RingCore::position() const noexcept {
    const std::uint64_t credited = consumer_->credited();
    return {Access::state(memory_->marker).read().count - memory_->start, next_, credited,
            consumer_->ahead() != 0};
}

CaptureCounts RingCore::reported_counts() const noexcept {
    const bool is_persistent = stream() != nullptr && stream()->waiter == StreamWait::persistent;
    return {is_persistent ? consumer_->completed().value_or(0) : delivered_.load(), dropped_,
            overwritten_, damaged_};
}

bool RingCore::has_unreported() const noexcept {
    return memory_->is_capture() && (consumer_->ahead() != 0 || has_unreported_);
}

CaptureCounts RingCore::counts() const {
    const std::scoped_lock order(order_);
    return has_unreported() ? all_counts() : reported_counts();
}

std::optional<CaptureCounts> RingCore::peek_counts() const noexcept {
    if (!has_unreported())
        return reported_counts();
    const std::unique_lock order(order_, std::try_to_lock);
    return order ? std::optional(all_counts()) : std::nullopt;
}

CaptureCounts RingCore::all_counts() const noexcept {
    CaptureCounts counts = reported_counts();
    // The host has not seen each frame of a GPU that waits, but the newest record sums them up.
    try {
        const auto arrived = [this] { return memory_->marker.count() - memory_->start; };
        for (std::uint64_t frames = arrived(); frames != 0;) {
            const std::uint64_t newest = frames - 1;
            const std::optional<Landmark> last = landmark(newest);
            const p2p_record record = memory_->read_record(std::uint32_t(newest % times_.size()));
            device_fence();
            if (const std::uint64_t now = arrived(); now > newest + times_.size()) {
                frames = now;
                continue;
            }
            if (last && last->number < newest)
                counts.dropped += gap(newest - last->number, last->sequence, record.sequence);
            break;
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): check() reports the revocation
    }
    return counts;
}

} // namespace p2p::detail

// SPDX-License-Identifier: MIT
// What a frame's record says, and how many frames have been lost.
#include "marker/state.hpp"
#include "ring/consumer.hpp"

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

WaitStatus RingCore::record(std::uint64_t number, p2p_record& record, Patience& patience) {
    memory_->record_address(); // throws if there are none
    {
        const std::scoped_lock order(order_);
        static_cast<void>(find_held(number));
    }
    const WaitStatus status = consumer_->wait_for_frame(number, patience);
    if (status == WaitStatus::reached)
        record = memory_->read_record(std::uint32_t(number % times_.size()));
    return status;
}

/// Returns the frame from which the losses up to frame `number` are counted.
std::optional<RingCore::Landmark> RingCore::landmark(std::uint64_t number) const {
    if (reported_ || number == 0 || consumer_->ahead() == 0 || !memory_->layout.records)
        return reported_;
    // The GPU saves the first sequence number before it lets the card reuse that slot.
    const std::uint64_t in_record = memory_->read_record(0).sequence;
    device_fence();
    return Landmark{0, consumer_->first_sequence().value_or(in_record)};
}

Report RingCore::read_report(std::uint64_t number, std::uint64_t skipped) {
    const auto slot = std::uint32_t(number % times_.size());
    p2p_record record = memory_->layout.records ? memory_->read_record(slot) : p2p_record{};
    if (memory_->lead != 0 && is_overtaken(number)) // the record may be that of a later frame
        record = {};

    // The size of the application's own buffer may be unknown.
    const std::uint64_t size =
        std::max(memory_->layout.frame_size, memory_->slots[slot].data.size());
    const bool too_long = size != 0 && record.length > size;
    Report report = {.sequence = record.sequence != 0 ? record.sequence : number,
                     .dropped_before = skipped,
                     .length = record.length == 0 || too_long ? size : record.length,
                     .damaged = too_long ||
                                (record.flags & (P2P_RECORD_ERROR | P2P_RECORD_TRUNCATED)) != 0};
    counts_.damaged += report.damaged ? 1 : 0;

    const std::optional<Landmark> last = landmark(number);
    if (last && last->number >= number) // the application asks out of order
        return report;
    if (last && record.sequence == 0)
        report.sequence = last->sequence + (number - last->number);
    if (last)
        report.dropped_before += gap(number - last->number, last->sequence, report.sequence);
    counts_.dropped += report.dropped_before;
    reported_ = {number, report.sequence};
    return report;
}

WaitStatus RingCore::report(FrameInfo& frame, Patience& patience) {
    if (frame.report)
        return WaitStatus::reached;
    if (!memory_->is_capture())
        throw Error(Reason::bad_argument, "a frame to play has no report", "ask a captured frame");
    const WaitStatus status = consumer_->wait_for_frame(frame.number, patience);
    if (status == WaitStatus::timed_out)
        return status;
    if (status == WaitStatus::cancelled && checked_count() <= frame.number)
        throw Error(Reason::missing_frame, "the ring has ended, and frame " +
                                               std::to_string(frame.number) + " never came");
    const std::scoped_lock order(order_);
    static_cast<void>(find_held(frame.number));
    if (!frame.report)
        frame.report = read_report(frame.number, 0);
    return WaitStatus::reached;
}

RingCore::Position RingCore::position() const noexcept {
    const std::uint64_t credited = consumer_->credited();
    return {Access::state(memory_->marker).read().count - memory_->start, next_, credited,
            consumer_->ahead() != 0};
}

CaptureCounts RingCore::counts() const {
    const std::scoped_lock order(order_);
    CaptureCounts counts = counts_;
    if (consumer_->ahead() == 0 || !memory_->is_capture() || !memory_->layout.records)
        return counts;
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

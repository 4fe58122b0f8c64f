// SPDX-License-Identifier: MIT
// Tests a ring: every frame's bytes and marker, the wraparound, and that the card waits for credit.
#include "trial.hpp"

#include <p2p/internal/ring_core.hpp>

#include <algorithm>
#include <thread>

namespace cli::verify {

namespace {

using namespace std::chrono_literals;

class RingTest {
public:
    RingTest(Trial& trial, p2p::FrameRing& ring, std::vector<Buffer>& slots, Report& report,
             std::uint32_t start)
        : trial_(trial), ring_(ring), slots_(slots), report_(report), start_(start) {}

    /// Returns false, having added findings, unless frame `number` arrives and is right.
    bool receive(std::uint32_t number) {
        const Buffer& slot = slots_[number % slots_.size()];
        const bool arrived = trial_.await([&] { return !follow_marker() || counted_ > number; }) &&
                             counted_ > number;
        at_marker_.clear();
        if (arrived) {
            trial_.look(slot, at_marker_);
            if (diagnose_data(slot.plan(), at_marker_).empty())
                return (!wrong_ && !trial_.canary_hit()) || fail();
        }
        Bytes image;
        trial_.settle(slot, image);
        follow_marker();
        if (!wrong_)
            trial_.judge(slot, at_marker_, image, start_ + number + 1);
        return fail();
    }

    /// Withholds the credit for a slot that has been poisoned again, and checks that it stays so.
    bool stall(const Buffer& slot) {
        const auto end = Trial::Clock::now() + 500ms;
        trial_.await(
            [&] { return !follow_marker() || counted_ == limit() || Trial::Clock::now() > end; });
        std::this_thread::sleep_for(100ms);
        Bytes image;
        trial_.look(slot, image);
        if (follow_marker() && image != slot.plan().poison)
            wrong_ = ignores_credit();
        return (!wrong_ && !trial_.canary_hit()) || fail();
    }

    void release() {
        ++released_;
        static_cast<void>(ring_.next(0s));
    }

    /// Returns whether the marker is still right, and otherwise adds the finding.
    bool marker_is_right() { return follow_marker() || fail(); }

private:
    [[nodiscard]] std::uint32_t limit() const { return released_ + std::uint32_t(slots_.size()); }

    [[nodiscard]] Finding ignores_credit() const {
        return {"credit_ignored",
                "the card ignored its credit: it began frame " + std::to_string(limit()) +
                    " while the credit was " + std::to_string(start_ + released_) +
                    ". It may begin frame n only if start + n - credit, modulo 2^32, is less "
                    "than the number of slots."};
    }

    /// Reads the marker. Returns false once it has had a value that is not allowed.
    bool follow_marker() {
        const std::uint32_t word = trial_.word();
        const std::uint32_t count = word - start_;
        if (wrong_)
            return false;
        if (count >= counted_ && count <= limit()) {
            counted_ = count;
            return true;
        }
        wrong_ = diagnose_marker_value(start_ + counted_, word, start_ + limit());
        const bool counts_from_zero = start_ != 0 && counted_ == 0 && word - 1 < slots_.size();
        if (wrong_->code == "wrong_marker" && count - limit() < 1U << 16U && !counts_from_zero)
            wrong_ = ignores_credit();
        return false;
    }

    bool fail() {
        if (wrong_)
            report_.findings.insert(report_.findings.begin(), *wrong_);
        return false;
    }

    Trial& trial_;
    p2p::FrameRing& ring_;
    std::vector<Buffer>& slots_;
    Report& report_;
    const std::uint32_t start_;
    std::uint32_t counted_ = 0;
    std::uint32_t released_ = 0;
    std::optional<Finding> wrong_;
    Bytes at_marker_;
};

} // namespace

void verify_ring(const p2p::Peer& card, const Settings& settings, Hold& hold, Report& report) {
    const std::uint64_t size = parse_buffer_size(settings.size);
    const unsigned count = settings.slots;
    const unsigned frames = settings.frames != 0 ? settings.frames : std::max(64U, 4 * count);
    const auto start = std::uint32_t(settings.start.empty() ? 0U - (frames + 1) / 2
                                                            : parse_size(settings.start, ""));
    Expectation expectation(settings.expect, settings.pattern, size);

    std::vector<Buffer> buffers;
    std::vector<p2p::Slot> slots;
    std::vector<Target> targets;
    hold.interruptibly([&] {
        for (unsigned slot = 0; slot < count; ++slot) {
            Buffer& buffer = buffers.emplace_back(card, settings.memory, size, true);
            buffer.prepare(expectation.frame(slot), slot);
            slots.push_back({buffer.segments()[0].address});
            targets.push_back({"slot " + std::to_string(slot), buffer.segments()[0]});
        }
    });
    p2p::FrameRing ring(
        card, settings.memory.marker(card, start), slots,
        {.frame_size = size, .credit_register = credit_register(card, settings.credit_register)});
    if (settings.credit_register.empty())
        targets.push_back({"the credit", {ring.credit_address(), sizeof(std::uint32_t)}});
    if (count > P2P_RECORD_SLOTS) // fewer are in the marker's page
        targets.push_back({"the records", {ring.record_address(), count * sizeof(p2p_record)}});

    Trial trial(card, settings, ring.marker(), buffers[0].pin(), targets,
                ring_variables(p2p::detail::RingCore::of(ring).layout(), frames), hold, report);
    RingTest test(trial, ring, buffers, report, start);
    unsigned stalls = 0;
    unsigned number = 0;
    // The last frames are never released, so that a card without a frame limit stops there too.
    for (; number < frames && test.receive(number); ++number) {
        if (number + count >= frames)
            continue;
        Buffer& buffer = buffers[number % count];
        buffer.prepare(expectation.frame(number + count), number + count);
        // Stall now and then, and whenever the wraparound lies between the marker and the credit.
        const std::uint32_t credit = start + number;
        if (number % (frames / 4 + 1) == 0 || credit == UINT32_MAX || credit + count == 0) {
            ++stalls;
            if (!test.stall(buffer))
                break;
        }
        test.release();
    }
    if (number == frames) {
        const auto end = Trial::Clock::now() + 500ms;
        trial.await([&] { return hold.outcome() || Trial::Clock::now() > end; });
        test.marker_is_right();
    } else {
        report.frame = number;
    }
    if (hold.outcome() && hold.outcome()->killed)
        ring.stop_card_on_release();
    trial.conclude();

    const bool wrapped = start != 0 && frames >= 0U - start;
    report.summary = "the card wrote " + std::to_string(frames) + " frames to " +
                     std::to_string(count) + " slots, through " + std::to_string(stalls) +
                     " stalls" + (wrapped ? " and the marker's wraparound." : ".");
    if (!buffers[0].plan().expected)
        report.notes.emplace_back("The bytes' values were not checked: add --expect or --pattern.");
    if (number == 0 && start != 0)
        report.notes.emplace_back("If the card can only count from 0, add --start 0.");
}

} // namespace cli::verify

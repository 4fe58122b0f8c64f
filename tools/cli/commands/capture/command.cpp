// SPDX-License-Identifier: MIT
// gpup2p capture: records the frames of a ring to a file or a pipe.
#include "output.hpp"
#include "support/card_environment.hpp"
#include "support/json.hpp"
#include "support/memory_options.hpp"

#include <p2p/copy.hpp>

#include <unistd.h>

#include <iomanip>
#include <utility>

namespace cli::capture {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Totals {
    std::uint64_t frames = 0;
    std::uint64_t bytes = 0;
    std::uint64_t dropped = 0;
    std::uint64_t flagged = 0;
    Clock::time_point time = Clock::now();
};

double seconds_between(const Totals& before, const Totals& now) {
    return std::chrono::duration<double>(now.time - before.time).count();
}

/// Prints the totals, and the rate since `before`.
void show(const Totals& before, const Totals& now, bool last) {
    const bool terminal = ::isatty(STDERR_FILENO) != 0;
    const double seconds = seconds_between(before, now);
    std::ostringstream line;
    line << std::fixed << std::setprecision(1) << now.frames << " frames, "
         << p2p::format_size(now.bytes) << ", " << double(now.frames - before.frames) / seconds
         << " frames/s, " << double(now.bytes - before.bytes) / seconds / 1e6 << " MB/s, "
         << now.dropped << " dropped";
    if (now.flagged != 0)
        line << ", " << now.flagged << " damaged or truncated";
    line << (terminal ? "\033[K" : "") << (terminal && !last ? '\r' : '\n');
    std::cerr << line.str();
}

class Capture final : public Command {
public:
    void declare(Options& options) override {
        options.text("--size", size_, "The size of each slot, such as 8M", true);
        options.text("--output", path_, "The file to write, or - for standard output", true);
        options.number("--slots", slots_, "The number of slots (default 4)", 1,
                       p2p::Ring::max_slots);
        options.number("--frames", frames_, "End after this many frames", 1, UINT32_MAX);
        options.number("--timeout", timeout_,
                       "Fail after this many seconds without a frame "
                       "(default 30; 0 for never)",
                       0, 86400);
        options.flag("--free-running", free_running_, "The card ignores the credit");
        options.text("--credit-register", credit_register_, credit_register_help);
        memory_.declare(options);
        options.list("COMMAND", command_,
                     "A command that starts the card, after --, with the slots' addresses in "
                     "GPUP2P_SLOTS; it gets SIGTERM at the end");
    }

    int run() override {
        const std::uint64_t size = parse_buffer_size(size_);
        memory_.check();
        if (path_.empty())
            throw UsageError("--output is empty: name a file, or - for standard output");
        if (json && path_ == "-")
            throw UsageError("--json and --output - would share standard output: name a file");
        Output output(path_);
        Hold hold;
        const p2p::Peer card = memory_.open();
        std::vector<p2p::Pin> pins;
        std::vector<p2p::FrameRing> rings;
        hold.interruptibly([&] { rings.push_back(make_ring(card, size, pins)); });
        p2p::FrameRing& ring = rings.front();

        export_ring(card, ring, flow(), size, frames_);
        if (command_.empty() && card.info().kind != p2p::PeerKind::software)
            announce();
        hold.start(command_, true);
        const Totals start;
        const auto finish = [&] {
            if (hold.outcome() && hold.outcome()->killed && !hold.interrupted())
                ring.stop_card_on_release();
            hold.end_command();
            totals_.time = Clock::now();
            if (!json)
                show(start, totals_, true);
        };
        try {
            record(ring, output, hold);
        } catch (...) {
            finish();
            throw;
        }
        finish();
        if (json)
            print({{"frames", totals_.frames},
                   {"bytes", totals_.bytes},
                   {"dropped", totals_.dropped},
                   {"flagged", totals_.flagged},
                   {"seconds", seconds_between(start, totals_)}});
        return 0;
    }

private:
    [[nodiscard]] p2p::Flow flow() const {
        return free_running_ ? p2p::Flow::free_running : p2p::Flow::credits;
    }

    p2p::FrameRing make_ring(const p2p::Peer& card, std::uint64_t size,
                             std::vector<p2p::Pin>& pins) const {
        const p2p::RingOptions options = {.frame_size = size,
                                          .slots = slots_,
                                          .flow = flow(),
                                          .credit_register =
                                              credit_register(card, credit_register_)};
        // The software peer plays only a ring that has allocated its own slots.
        if (card.info().kind == p2p::PeerKind::software)
            return {card, p2p::Gpu::nearest(card), options};
        std::vector<p2p::Slot> slots;
        for (unsigned slot = 0; slot < slots_; ++slot) {
            const p2p::Pin& pin = pins.emplace_back(memory_.pin(card, size));
            slots.push_back({pin.address(), pin.map().first(size)});
        }
        return {card, memory_.marker(card), slots, options};
    }

    static void announce() {
        std::cerr << "Start the card with these addresses:\n";
        for (const char* name :
             {"GPUP2P_SLOTS", "GPUP2P_MARKER", "GPUP2P_CREDIT", "GPUP2P_RECORDS"}) {
            if (const char* value = std::getenv(name))
                std::cerr << name << "='" << value << "'\n";
        }
    }

    void record(p2p::FrameRing& ring, Output& output, Hold& hold) {
        Totals shown;
        Clock::time_point last_frame = Clock::now();
        while (frames_ == 0 || next_ < frames_) {
            hold.poll();
            if (hold.interrupted())
                return;
            const std::optional<Hold::Outcome> ended = hold.outcome();
            if (std::optional<p2p::Frame> frame = ring.next(100ms)) {
                if (!output.write(take(std::move(*frame)), hold))
                    return;
                totals_.frames += copied_ ? 1 : 0;
                totals_.bytes += copy_.size();
                last_frame = Clock::now();
            } else if (ended && ended->status != 0) {
                throw std::runtime_error("the command ended with status " +
                                         std::to_string(ended->status));
            } else if (ended && frames_ == 0) {
                return;
            } else if (timeout_ != 0 && Clock::now() - last_frame > timeout_ * 1s) {
                throw std::runtime_error("no frame came for " + std::to_string(timeout_) +
                                         " s: `gpup2p verify --ring` finds out why");
            }
            totals_.time = Clock::now();
            if (!json && totals_.time - shown.time >= 1s)
                show(std::exchange(shown, totals_), totals_, false);
        }
    }

    /// Copies the frame out of its slot, and counts the frames that were lost before it.
    std::span<const std::byte> take(p2p::Frame frame) {
        const p2p_record record = slots_ <= P2P_RECORD_SLOTS ? frame.record() : p2p_record{};
        const bool has_record = record.length != 0 || record.sequence != 0 || record.timestamp != 0;
        const std::size_t size = frame.data().size();
        copy_.resize(has_record ? std::min<std::size_t>(record.length, size) : size);
        p2p::copy_from_mapping(copy_, frame.data().first(copy_.size()));
        next_ = frame.number() + 1;
        copied_ = !frame.overwritten();
        totals_.dropped += frame.dropped_before() + (copied_ ? 0 : 1);
        if (!copied_) {
            copy_.clear();
            return copy_;
        }
        // The card's sequence number also counts the frames that it dropped itself.
        const std::uint64_t lead = record.sequence - frame.number();
        if (has_record && lead_ && std::int64_t(lead - *lead_) > 0)
            totals_.dropped += lead - *lead_;
        lead_ = lead;
        totals_.flagged += (record.flags & (P2P_RECORD_ERROR | P2P_RECORD_TRUNCATED)) != 0 ? 1 : 0;
        return copy_;
    }

    std::string size_;
    std::string path_;
    unsigned slots_ = 4;
    unsigned frames_ = 0;
    unsigned timeout_ = 30;
    bool free_running_ = false;
    std::string credit_register_;
    MemoryOptions memory_;
    std::vector<std::string> command_;

    Totals totals_;
    std::uint64_t next_ = 0;
    std::optional<std::uint64_t> lead_;
    std::vector<std::byte> copy_;
    bool copied_ = false;
};

const Register<Capture> capture(32, "capture", "Record a ring's frames to a file or a pipe");

} // namespace

} // namespace cli::capture

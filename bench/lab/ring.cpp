// SPDX-License-Identifier: MIT
// Compares the throughput of four ways to move 4 MiB frames from the lab's card into VRAM.
#include "support/row.hpp"

#include <labcard.hpp>
#include <p2p/p2p.hpp>

#include <cstring>
#include <random>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace {

constexpr std::uint64_t frame_size = 4_MiB;
constexpr std::uint32_t slots = 8;
constexpr int rounds = 21;
// Frames per sample. The emulated CPU copies slowly, so the bounce-buffer path uses fewer.
constexpr std::uint64_t direct_frames = 6 * slots;
constexpr std::uint64_t staged_frames = slots;

class Capture {
public:
    Capture() : source_(slots * frame_size) {
        std::mt19937 random(1);
        for (std::size_t at = 0; at < source_.size(); at += 4_KiB)
            source_[at] = static_cast<std::byte>(random() % 255);
        card_.load(source_);
    }

    /// The baseline: the card streams without flow control, and the host waits only for the end.
    double bare(bool with_marker) {
        return rate(direct_frames, [&] {
            lab::Stream job = stream(vram_, direct_frames);
            job.marker = with_marker ? unread_.address() : lab::Target();
            card_.start(job);
            card_.finish();
        });
    }

    double ring() {
        return rate(direct_frames, [&] { run(vram_, direct_frames, [](const p2p::Frame&) {}); });
    }

    /// Captures through bounce buffers in RAM. Copying one frame overlaps the DMA of the next.
    double staged() {
        return rate(staged_frames, [&] {
            run(ram_, staged_frames, [&](const p2p::Frame& frame) {
                std::memcpy(in_vram(frame.slot()), frame.data().data(), frame_size);
            });
        });
    }

private:
    std::byte* in_vram(std::uint64_t slot) const { return vram_.pins()[slot].map().data(); }

    /// The emulated card runs on the host's cores, so a spinning wait would slow the card down.
    [[nodiscard]] p2p::RingOptions options(std::uint64_t credit_offset) const {
        return {.frame_size = frame_size,
                .slots = slots,
                .policy = p2p::WaitPolicy::interrupt,
                .credit_register = card_.status().window.address + credit_offset};
    }

    [[nodiscard]] lab::Stream stream(const p2p::FrameRing& ring, std::uint64_t frames) const {
        return {.slots = {ring.slot_addresses().begin(), ring.slot_addresses().end()},
                .frame_size = frame_size,
                .frames = frames,
                .disk_length = source_.size()};
    }

    template <typename Use>
    void run(p2p::FrameRing& ring, std::uint64_t frames, Use use) {
        lab::Stream job = stream(ring, frames);
        job.marker = ring.marker_address();
        job.credit = lab::Target::window(ring.credit_address());
        job.start = ring.marker().word();
        card_.start(job);
        for (std::uint64_t i = 0; i < frames; ++i)
            use(ring.next(60s).value());
    }

    /// Returns GB/s. The card reports success even if its DMA is blocked, so this also checks one
    /// byte of each page.
    template <typename Transfer>
    double rate(std::uint64_t frames, Transfer transfer) {
        for (std::size_t at = 0; at < source_.size(); at += 4_KiB)
            in_vram(at / frame_size)[at % frame_size] = std::byte{255};
        const auto start = bench::Clock::now();
        transfer();
        const double seconds = bench::seconds_since(start);
        card_.finish();
        for (std::size_t at = 0; at < source_.size(); at += 4_KiB)
            if (in_vram(at / frame_size)[at % frame_size] != source_[at])
                throw std::runtime_error("a frame did not arrive in VRAM");
        return static_cast<double>(frames * frame_size) / 1e9 / seconds;
    }

    std::vector<std::byte> source_;
    p2p::Peer peer_ = p2p::Peer::open();
    p2p::Gpu gpu_ = p2p::Gpu::nearest(peer_);
    lab::Card card_;
    p2p::FrameRing vram_{peer_, gpu_, options(0)};
    p2p::FrameRing ram_ = p2p::FrameRing::host(peer_, options(4));
    p2p::Marker unread_ = p2p::Marker::vram(peer_, gpu_);
};

} // namespace

int main() {
    Capture capture;
    bench::Row bare{.name = "ring_throughput",
                    .unit = "GB/s",
                    .at_least = 0.95,
                    .note = "emulated; the bare loop writes data and marker"};
    bench::Row data{.name = "ring_vs_data_only",
                    .unit = "GB/s",
                    .note =
                        "emulated; here it writes no marker, which costs this card two commands"};
    bench::Row staged{.name = "ring_vs_staged",
                      .unit = "GB/s",
                      .at_least = 1.5,
                      .note =
                          "emulation slows the CPU's copy more than DMA, which widens this ratio"};
    for (int round = 0; round < rounds; ++round) {
        data.baseline.push_back(capture.bare(false));
        bare.baseline.push_back(capture.bare(true));
        bare.ours.push_back(capture.ring());
        staged.baseline.push_back(capture.staged());
    }
    staged.ours = data.ours = bare.ours;
    bare.print();
    data.print();
    staged.print();
}

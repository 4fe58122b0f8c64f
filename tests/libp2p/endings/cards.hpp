// SPDX-License-Identifier: MIT
// Two cards that stream to plain bus addresses as an FPGA does: without credits, without holding
// any pin, and regardless of what becomes of the program.
#pragma once

#include "edu.hpp"

#include <atomic>
#include <thread>

namespace test {

class StreamingCard {
public:
    StreamingCard() = default;
    StreamingCard(const StreamingCard&) = delete;
    StreamingCard& operator=(const StreamingCard&) = delete;
    virtual ~StreamingCard() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    virtual void start(p2p::BusAddress marker, const std::vector<p2p::BusAddress>& slots) = 0;
    /// Returns when the card is idle.
    virtual void halt() = 0;
    /// Returns when the card has tried to send two more frames, or has been halted.
    virtual void let_it_write() = 0;
};

/// The lab's card, whose driver has a stop callback.
class DriversCard final : public StreamingCard {
public:
    DriversCard() { card_.load(filled(4_KiB, 0xEE)); }

    [[nodiscard]] std::string name() const override { return env("LAB_CARD"); }

    void start(p2p::BusAddress marker, const std::vector<p2p::BusAddress>& slots) override {
        lab::Stream stream = {.frame_size = 4_KiB,
                              .marker = lab::Target::raw(marker),
                              .disk_length = 4_KiB,
                              .interval = 10ms};
        for (const p2p::BusAddress slot : slots)
            stream.slots.push_back(lab::Target::raw(slot));
        card_.start(stream);
    }

    void halt() override { card_.stop(); }

    void let_it_write() override {
        const std::uint64_t enough = card_.status().frames + 2;
        eventually([&] { return !card_.status().running || card_.status().frames >= enough; });
    }

private:
    lab::Card card_;
};

/// QEMU's edu device under gpup2p's stub driver. A thread stands in for the card's sequencer.
class StubCard final : public StreamingCard {
public:
    StubCard() {
        // The card's memory holds a frame, followed by the marker's successive values.
        std::vector<std::uint32_t> memory(Edu::memory_size / 4, 0xEEEEEEEE);
        for (std::uint32_t n = 0; n < values; ++n)
            memory[frame_size / 4 + n] = n + 1;
        edu_.load(std::as_bytes(std::span(memory)));
    }

    [[nodiscard]] std::string name() const override { return env("LAB_EDU"); }

    void start(p2p::BusAddress marker, const std::vector<p2p::BusAddress>& slots) override {
        sequencer_ = std::jthread([=, this](const std::stop_token& stop) {
            for (frames_ = 0; !stop.stop_requested(); ++frames_) {
                edu_.write(slots[frames_ % slots.size()], frame_size);
                edu_.write(marker, 4, frame_size + frames_ % values * 4);
            }
        });
    }

    void halt() override { sequencer_ = {}; }

    void let_it_write() override {
        const std::size_t enough = frames_ + 2;
        eventually([&] { return !sequencer_.joinable() || frames_ >= enough; });
    }

private:
    static constexpr std::size_t frame_size = 1024;
    static constexpr std::size_t values = 256;

    Restore enabled_ = enable_edu({.dma_bits = 64});
    Edu edu_;
    std::atomic<std::size_t> frames_ = 0;
    std::jthread sequencer_;
};

} // namespace test

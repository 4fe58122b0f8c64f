// SPDX-License-Identifier: MIT
// The lab's capture card, for programs in the guest. It has a disk in place of a sensor, and moves
// every byte by DMA. Failures throw std::system_error.
#pragma once

#include <p2p/pin.hpp>

#include <chrono>

namespace lab {

/// Offsets on the disk and frame sizes are multiples of this. Other lengths may be anything.
inline constexpr std::uint64_t block_size = 512;

/// Where the card writes or reads.
struct Target {
    enum class Kind : std::uint32_t { none, bus, handle, raw, window };

    Target() = default;
    /// In one segment of a pin of this user.
    Target(p2p::BusAddress bus) : kind(Kind::bus), address(bus.value) {}
    /// By handle, so the pin may be scattered.
    Target(const p2p::Pin& pin, std::uint64_t offset = 0)
        : Target(Kind::handle, pin.info().handle, offset) {}

    static Target by_handle(std::uint32_t handle, std::uint64_t offset = 0) {
        return {Kind::handle, handle, offset};
    }
    /// Unchecked, and for root alone.
    static Target raw(p2p::BusAddress bus) { return {Kind::raw, 0, bus.value}; }
    /// In the card's own window; for a credit word only.
    static Target window(p2p::BusAddress bus) { return {Kind::window, 0, bus.value}; }

    Kind kind = Kind::none;
    std::uint32_t handle = 0;
    std::uint64_t address = 0;

private:
    Target(Kind how, std::uint32_t pin, std::uint64_t at) : kind(how), handle(pin), address(at) {}
};

/// Frame n goes to slot n % slots, and then the marker becomes start + n + 1.
struct Stream {
    std::vector<Target> slots;
    std::uint64_t frame_size = 0;
    Target marker = {};       ///< without one, only Status::frames tells of progress
    Target credit = {};       ///< counts from `start`; without one, the card never waits
    std::uint32_t start = 0;  ///< the marker's first value
    std::uint64_t frames = 0; ///< 0 runs until stopped
    /// The part of the disk that is played in a loop; its last frame may be short.
    std::uint64_t disk_offset = 0;
    std::uint64_t disk_length = 0;           ///< 0 is the rest of the disk
    std::chrono::microseconds interval = {}; ///< a pause after each frame
    bool playout = false;                    ///< from the slots to the disk
    Target second_marker = {};               ///< gets the same values as `marker`
};

struct Status {
    std::uint64_t disk_size = 0;
    p2p::Segment window;
    bool running = false;
    std::uint64_t frames = 0; ///< that the last stream has finished
    int error = 0;            ///< the errno that ended it
    std::uint32_t stops = 0;  ///< calls of the driver's stop callback since it was bound
    p2p::Reason stop_reason = p2p::Reason::none; ///< of the last of them
};

class Card {
public:
    Card();
    Card(const Card&) = delete;
    Card& operator=(const Card&) = delete;
    /// Stops a stream that it started. A killed process leaves its stream running.
    ~Card();

    /// The disk, without gpup2p.
    void load(std::span<const std::byte> bytes, std::uint64_t disk_offset = 0) const;
    [[nodiscard]] std::vector<std::byte> read(std::uint64_t length,
                                              std::uint64_t disk_offset = 0) const;
    /// The window, as the card sees it.
    [[nodiscard]] std::vector<std::byte> read_window(p2p::BusAddress address,
                                                     std::uint64_t length) const;

    /// These three return once their DMA has ended. They succeed even if an IOMMU blocked it.
    void capture(Target to, std::uint64_t length, std::uint64_t disk_offset = 0) const;
    void play(Target from, std::uint64_t length, std::uint64_t disk_offset = 0) const;
    /// Writes block_size bytes: the value, then zeros.
    void signal(Target marker, std::uint32_t value) const;

    /// One stream at a time. It holds its pins until it ends, and gpup2p's stop callback for any
    /// of them ends it; with a raw target, any stop callback does.
    void start(const Stream& stream);
    void stop() const;
    /// Waits for the stream's last frame.
    void finish() const;
    /// Leaves the stream running when this object ends.
    void detach() { started_ = false; }

    [[nodiscard]] Status status() const;

private:
    int fd_;
    bool started_ = false;
};

} // namespace lab

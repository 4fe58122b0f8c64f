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
    /// A bus address. The range must be in one segment of a pin that this user owns.
    Target(p2p::BusAddress bus) : kind(Kind::bus), address(bus.value) {}
    /// An offset in a pin, which is passed by handle and may therefore be scattered.
    Target(const p2p::Pin& pin, std::uint64_t offset = 0)
        : Target(Kind::handle, pin.info().handle, offset) {}

    static Target by_handle(std::uint32_t handle, std::uint64_t offset = 0) {
        return {Kind::handle, handle, offset};
    }
    /// A bus address that the driver does not validate. Only root may use it.
    static Target raw(p2p::BusAddress bus) { return {Kind::raw, 0, bus.value}; }
    /// An address in the card's own BAR. It is valid only for Stream::credit.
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
    Target marker = {};       ///< if unset, only Status::frames shows progress
    Target credit = {};       ///< consumer index, from `start`; if unset, the card never waits
    std::uint32_t start = 0;  ///< the marker's first value
    std::uint64_t frames = 0; ///< 0 runs until stopped
    /// The part of the disk that is played in a loop; its last frame may be short.
    std::uint64_t disk_offset = 0;
    std::uint64_t disk_length = 0;           ///< 0 means the rest of the disk
    std::chrono::microseconds interval = {}; ///< a pause after each frame
    bool playout = false;                    ///< from the slots to the disk
    bool by_driver = false;                  ///< the driver reads the credit and writes the marker
};

struct Status {
    std::uint64_t disk_size = 0;
    p2p::Segment window;
    bool running = false;
    std::uint64_t frames = 0; ///< frames that the last stream has transferred
    std::uint64_t stalls = 0; ///< times that it has read its credit, and found none
    int error = 0;            ///< the errno with which the last stream failed, or 0
    std::uint32_t stops = 0;  ///< calls of the driver's stop callback since it was bound
    p2p::Reason stop_reason = p2p::Reason::none; ///< the reason passed to the last call
};

class Card {
public:
    Card();
    Card(const Card&) = delete;
    Card& operator=(const Card&) = delete;
    /// Stops a stream that it started. A killed process leaves its stream running.
    ~Card();

    /// These two write and read the card's disk without using gpup2p.
    void load(std::span<const std::byte> bytes, std::uint64_t disk_offset = 0) const;
    [[nodiscard]] std::vector<std::byte> read(std::uint64_t length,
                                              std::uint64_t disk_offset = 0) const;
    /// Reads the card's mappable BAR range through its driver.
    [[nodiscard]] std::vector<std::byte> read_window(p2p::BusAddress address,
                                                     std::uint64_t length) const;

    /// These three return when their DMA has completed. They succeed even if an IOMMU blocked it.
    void capture(Target to, std::uint64_t length, std::uint64_t disk_offset = 0) const;
    void play(Target from, std::uint64_t length, std::uint64_t disk_offset = 0) const;
    /// Writes block_size bytes: the value, then zeros.
    void signal(Target marker, std::uint32_t value) const;

    /// Starts a stream; only one can run at a time. It keeps references to its pins while it runs,
    /// and stops when gpup2p calls the stop callback for any of them. If it has a raw target, it
    /// stops on any call of that callback, and gpup2p then revokes all of the card's pins.
    void start(const Stream& stream);
    void stop() const;
    /// Waits for the stream's last frame.
    void finish() const;
    /// Leaves the stream running when this object is destroyed.
    void detach() { started_ = false; }

    [[nodiscard]] Status status() const;

private:
    int fd_;
    bool started_ = false;
};

} // namespace lab

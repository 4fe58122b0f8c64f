// SPDX-License-Identifier: MIT
// A PCIe card around RTL that has the ring writer's ports. BAR 0 leads to its AXI-Lite port, its
// AXI4 writes become DMA, and its AXI-Stream input plays a file.
#include "board.hpp"
#include "p2pw_registers.h"
#include "pci_device.hpp"
#include "top.hpp"

#include <cstdlib>
#include <fstream>

namespace {

using namespace std::chrono_literals;

/// Plays a file in a loop. The last frame of each pass may be short.
class Sensor {
public:
    Sensor(const char* path, std::size_t frame_size)
        : file_(path, std::ios::binary), frame_size_(frame_size) {}

    gateware::Frame next() {
        if (file_.peek() == EOF) {
            file_.clear();
            file_.seekg(0);
        }
        gateware::Frame frame = {std::vector<std::byte>(frame_size_)};
        file_.read(reinterpret_cast<char*>(frame.bytes.data()), std::streamsize(frame_size_));
        frame.bytes.resize(file_.gcount());
        if (frame.bytes.empty())
            throw std::runtime_error("cannot read the file of --frames");
        return frame;
    }

private:
    std::ifstream file_;
    std::size_t frame_size_;
};

class Card final : public lab::pci::Device {
public:
    explicit Card(lab::pci::Host& host) : host_(host), board_(lab::make_rtl(), 1) {
        board_.on_interrupt = [this] { host_.interrupt(); };
        board_.bus.on_write = [this](auto address, auto bytes) { return write(address, bytes); };
        const char* size = std::getenv("RTL_FRAME_SIZE");
        if (const char* path = std::getenv("CARD_FRAMES"); path != nullptr && size != nullptr)
            board_.source = [sensor = std::make_shared<Sensor>(path, std::stoull(size))] {
                return sensor->next();
            };
    }

    std::vector<lab::pci::Bar> bars() override {
        return {{.size = P2PW_BAR_SIZE,
                 .read = [this](std::uint64_t offset) { return board().read(offset); },
                 .write =
                     [this](std::uint64_t offset, std::uint64_t value) {
                         board().write(offset, static_cast<std::uint32_t>(value));
                         last_active_ = board_.now();
                         host_.wake_within(busy_period);
                     }}};
    }

    /// The clock runs in slices, and slowly while the card is idle, to leave time for the guest.
    void wake() override {
        const auto busy = [this] { return board_.now() - last_active_ < 2048; };
        const std::uint64_t end = board().now() + (busy() ? 4096 : 64);
        const std::chrono::nanoseconds now = host_.now();
        while (board_.now() < end && now >= paused_until_)
            board_.run(1);
        host_.wake_within(busy() && now >= paused_until_ ? busy_period : 2ms);
    }

private:
    static constexpr std::chrono::microseconds busy_period = 100us;

    gateware::Board& board() {
        board_.bus_master = host_.is_bus_master();
        return board_;
    }

    /// PCIe writes are posted, so the RTL gets OKAY even if the IOMMU blocks one.
    bool write(std::uint64_t address, std::span<const std::byte> bytes) {
        host_.write(address, bytes);
        last_active_ = board_.now();
        // Pause after a stream's first marker, so that the guest sees the buffer as it was then.
        if (address % 4096 == 0 && bytes.size() <= 64) {
            const std::chrono::nanoseconds now = host_.now();
            if (now - last_marker_ > 200ms)
                paused_until_ = now + 50ms;
            last_marker_ = now;
        }
        return true;
    }

    lab::pci::Host& host_;
    gateware::Board board_;
    std::uint64_t last_active_ = 0; // a cycle
    std::chrono::nanoseconds last_marker_ = {};
    std::chrono::nanoseconds paused_until_ = {};
};

std::unique_ptr<lab::pci::Device> create(lab::pci::Host& host) {
    return std::make_unique<Card>(host);
}

} // namespace

constinit const lab::pci::Model lab::pci::model = {.name = "rtl-card",
                                                   .vendor = 0x1234,
                                                   .device = 0x5032,
                                                   .device_class = 0x0480,
                                                   .create = create};

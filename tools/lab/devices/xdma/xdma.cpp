// SPDX-License-Identifier: MIT
// A model of card-to-host channel 0 of Xilinx's XDMA in memory-mapped mode. Its registers and
// descriptors follow libxdma.h of Xilinx's driver. The card's memory holds the file of --frames.
// It stops the run at anything that it does not model, and at a descriptor that is not valid.
#include "pci_device.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace {

using namespace std::chrono_literals;

enum Register : std::uint64_t {
    identifier = 0x1000,
    control = 0x1004,
    status = 0x1040,
    completed_count = 0x1048,
    first_low = 0x5080,
    first_high = 0x5084,
    first_adjacent = 0x5088,
};

struct Descriptor {
    std::uint32_t control;
    std::uint32_t length;
    std::uint64_t source;
    std::uint64_t destination;
    std::uint64_t next;
};

void expect(bool holds, const char* what, std::uint64_t value) {
    if (holds)
        return;
    std::ostringstream message;
    message << what << ": 0x" << std::hex << value;
    throw std::runtime_error(message.str());
}

class Xdma final : public lab::pci::Device {
public:
    explicit Xdma(lab::pci::Host& host) : host_(host) {
        if (const char* path = std::getenv("CARD_FRAMES"))
            memory_.open(path, std::ios::binary);
    }

    std::vector<lab::pci::Bar> bars() override {
        return {{.size = 0x10000,
                 .read = [this](std::uint64_t offset) { return read(offset); },
                 .write = [this](std::uint64_t at, std::uint64_t value) { write(at, value); }}};
    }

    /// Executes one descriptor. Clearing the run bit takes effect between two of them.
    void wake() override {
        busy_ = busy_ && running_;
        if (!busy_)
            return;
        Descriptor descriptor = {};
        expect(next_ % sizeof descriptor == 0, "a descriptor is not aligned", next_);
        expect(host_.read(next_, std::as_writable_bytes(std::span(&descriptor, 1))),
               "cannot fetch a descriptor", next_);
        expect(descriptor.control >> 16U == 0xAD4B, "wrong magic number", descriptor.control);
        expect(descriptor.length >> 28U == 0, "a length exceeds 28 bits", descriptor.length);

        std::vector<std::byte> bytes(descriptor.length);
        memory_.clear();
        memory_.seekg(std::streamoff(descriptor.source));
        memory_.read(reinterpret_cast<char*>(bytes.data()), descriptor.length);
        host_.write(descriptor.destination, bytes);
        ++completed_;
        next_ = descriptor.next;
        busy_ = (descriptor.control & 1U) == 0;
        host_.wake_within(1ms);
    }

private:
    [[nodiscard]] std::uint64_t read(std::uint64_t offset) const {
        if (offset == identifier)
            return 0x1FC10006;
        expect(offset == status || offset == completed_count, "a read is not modelled", offset);
        return offset == status ? (busy_ ? 1 : 0) : completed_;
    }

    void write(std::uint64_t offset, std::uint64_t value) {
        if (offset == first_low) {
            first_ = (first_ & ~0xFFFFFFFFULL) | value;
        } else if (offset == first_high) {
            first_ = (first_ & 0xFFFFFFFFULL) | value << 32U;
        } else if (offset == first_adjacent) {
            expect(value == 0, "adjacent descriptors are not modelled", value);
        } else {
            expect(offset == control && value <= 1, "a write is not modelled", offset);
            if (value == 1 && !running_) {
                busy_ = true;
                completed_ = 0;
                next_ = first_;
            }
            running_ = value == 1;
            host_.wake_within(1ms);
        }
    }

    lab::pci::Host& host_;
    std::ifstream memory_;
    std::uint64_t first_ = 0;
    std::uint64_t next_ = 0;
    std::uint32_t completed_ = 0;
    bool running_ = false;
    bool busy_ = false;
};

std::unique_ptr<lab::pci::Device> create(lab::pci::Host& host) {
    return std::make_unique<Xdma>(host);
}

} // namespace

constinit const lab::pci::Model lab::pci::model = {.name = "xdma-card",
                                                   .vendor = 0x10EE,
                                                   .device = 0x9038,
                                                   .device_class = 0x0580,
                                                   .create = create};

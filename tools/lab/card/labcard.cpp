// SPDX-License-Identifier: MIT
#include "labcard.hpp"

#include "driver/labcard_ioctl.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace lab {
namespace {

static_assert(block_size == LABCARD_BLOCK);
static_assert(static_cast<int>(Target::Kind::window) == LABCARD_TARGET_WINDOW);

template <typename Result>
Result checked(Result result, const char* what) {
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

labcard_target_arg encode(const Target& target) {
    return {static_cast<std::uint32_t>(target.kind), target.handle, target.address};
}

void transfer(int fd, const labcard_transfer_arg& arg) {
    checked(ioctl(fd, LABCARD_IOC_TRANSFER, &arg), "the card refused the transfer");
}

} // namespace

Card::Card() : fd_(checked(open("/dev/labcard", O_RDWR | O_CLOEXEC), "cannot open /dev/labcard")) {}

Card::~Card() {
    if (started_)
        ioctl(fd_, LABCARD_IOC_STOP);
    close(fd_);
}

void Card::load(std::span<const std::byte> bytes, std::uint64_t disk_offset) const {
    for (std::size_t done = 0; done < bytes.size();)
        done += checked(
            pwrite(fd_, &bytes[done], bytes.size() - done, static_cast<off_t>(disk_offset + done)),
            "cannot write the card's disk");
}

std::vector<std::byte> Card::read(std::uint64_t length, std::uint64_t disk_offset) const {
    std::vector<std::byte> bytes(length);
    for (std::size_t done = 0; done < length;) {
        const auto part =
            checked(pread(fd_, &bytes[done], length - done, static_cast<off_t>(disk_offset + done)),
                    "cannot read the card's disk");
        if (part == 0)
            throw std::system_error(ENXIO, std::generic_category(), "past the end of the disk");
        done += part;
    }
    return bytes;
}

std::vector<std::byte> Card::read_window(p2p::BusAddress address, std::uint64_t length) const {
    constexpr std::uint64_t page = 4096;
    std::vector<std::byte> bytes(length);
    for (std::uint64_t done = 0; done < length; done += page) {
        const labcard_peek_arg arg{address.value + done, std::min(page, length - done),
                                   reinterpret_cast<std::uintptr_t>(&bytes[done])};
        checked(ioctl(fd_, LABCARD_IOC_PEEK, &arg), "cannot read the card's window");
    }
    return bytes;
}

void Card::capture(Target to, std::uint64_t length, std::uint64_t disk_offset) const {
    transfer(fd_, {encode(to), disk_offset, length, 0});
}

void Card::play(Target from, std::uint64_t length, std::uint64_t disk_offset) const {
    transfer(fd_, {encode(from), disk_offset, length, LABCARD_PLAYOUT});
}

void Card::signal(Target marker, std::uint32_t value) const {
    const labcard_signal_arg arg{encode(marker), value};
    checked(ioctl(fd_, LABCARD_IOC_SIGNAL, &arg), "the card refused the marker write");
}

void Card::start(const Stream& stream) {
    std::vector<labcard_target_arg> slots(stream.slots.size());
    std::transform(stream.slots.begin(), stream.slots.end(), slots.begin(), encode);
    const labcard_stream_arg arg{
        .slots = reinterpret_cast<std::uintptr_t>(slots.data()),
        .marker = encode(stream.marker),
        .credit = encode(stream.credit),
        .frame_size = stream.frame_size,
        .frames = stream.frames,
        .disk_offset = stream.disk_offset,
        .disk_length =
            stream.disk_length != 0 ? stream.disk_length : status().disk_size - stream.disk_offset,
        .slot_count = static_cast<std::uint32_t>(slots.size()),
        .start = stream.start,
        .interval_us = static_cast<std::uint32_t>(stream.interval.count()),
        .flags =
            (stream.playout ? LABCARD_PLAYOUT : 0) | (stream.by_driver ? LABCARD_BY_DRIVER : 0),
    };
    checked(ioctl(fd_, LABCARD_IOC_START, &arg), "the card refused the stream");
    started_ = true;
}

void Card::stop() const { checked(ioctl(fd_, LABCARD_IOC_STOP), "cannot stop the card"); }

void Card::finish() const {
    while (status().running)
        usleep(500);
    if (const int error = status().error)
        throw std::system_error(error, std::generic_category(), "the stream failed");
}

Status Card::status() const {
    labcard_status_arg arg{};
    checked(ioctl(fd_, LABCARD_IOC_STATUS, &arg), "cannot read the card's status");
    return {
        .disk_size = arg.disk_size,
        .window = {{arg.window_address}, arg.window_size},
        .running = arg.running != 0,
        .frames = arg.frames,
        .stalls = arg.stalls,
        .error = static_cast<int>(arg.error),
        .stops = arg.stops,
        .stop_reason = static_cast<p2p::Reason>(arg.stop_reason),
    };
}

} // namespace lab

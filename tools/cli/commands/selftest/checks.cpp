// SPDX-License-Identifier: MIT
#include "session.hpp"

#include <p2p/copy.hpp>
#include <p2p/marker.hpp>

#include <future>
#include <numeric>

namespace cli::selftest {

using namespace std::chrono_literals;

namespace {

void write_frame(const p2p::Pin& pin, std::uint32_t round) {
    const std::vector<std::uint32_t> frame = frame_of(round);
    p2p::copy_to_mapping(pin.map(), std::as_bytes(std::span(frame)));
}

void expect_frame(const p2p::Pin& pin, std::uint32_t round) {
    std::vector<std::uint32_t> frame(frame_words);
    p2p::copy_from_mapping(std::as_writable_bytes(std::span(frame)), pin.map());
    if (frame != frame_of(round))
        throw std::runtime_error("frame " + std::to_string(round) + " read back wrong");
}

void await(const p2p::Marker& marker, std::uint64_t count) {
    if (marker.wait(count, 10s) != p2p::WaitStatus::reached)
        throw std::runtime_error("a marker's write was not seen within 10 s");
}

} // namespace

std::vector<std::uint32_t> frame_of(std::uint32_t round) {
    std::vector<std::uint32_t> frame(frame_words);
    std::iota(frame.begin(), frame.end(), round * 0x9E3779B9U);
    return frame;
}

std::string check_bytes(const p2p::Pin& pin) {
    write_frame(pin, 1);
    expect_frame(pin, 1);
    return p2p::format_size(frame_size) + " written and read through the BAR";
}

std::string check_markers(const Subject& subject) {
    // The start value makes the 32-bit marker wrap around halfway through the test.
    const std::uint64_t start = (std::uint64_t{1} << 32U) - subject.rounds / 2 - 1;
    const auto pin =
        p2p::Pin::vram(subject.peer, subject.gpu, frame_size, {.route = subject.route});
    const auto written = p2p::Marker::vram(subject.peer, subject.gpu, start, subject.route);
    const auto taken = p2p::Marker::vram(subject.peer, subject.gpu, start, subject.route);

    auto writer = std::async(std::launch::async, [&] {
        for (std::uint32_t round = 1; round <= subject.rounds; ++round) {
            write_frame(pin, round);
            written.advance(start + round);
            await(taken, start + round);
        }
    });
    for (std::uint32_t round = 1; round <= subject.rounds; ++round) {
        await(written, start + round);
        expect_frame(pin, round);
        taken.advance(start + round);
    }
    writer.get();
    return std::to_string(subject.rounds) + " frames signalled, none stale";
}

} // namespace cli::selftest

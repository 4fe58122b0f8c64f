// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include "rtl/top.hpp"

#include <Vunusual.h>
#include <Vwriter128.h>
#include <Vwriter512.h>
#include <Vwriter64.h>

namespace {

std::unique_ptr<gateware::Rtl> make_rtl(unsigned model, unsigned seed) {
    using gateware::VerilatedRtl;
    // Registers and memories begin with random values.
    Verilated::randReset(2);
    Verilated::randSeed(static_cast<int>(seed));
    switch (model) {
    case 0:
        return std::make_unique<VerilatedRtl<Vwriter64>>();
    case 1:
        return std::make_unique<VerilatedRtl<Vwriter128>>();
    case 2:
        return lab::make_rtl();
    case 3:
        return std::make_unique<VerilatedRtl<Vwriter512>>();
    default:
        return std::make_unique<VerilatedRtl<Vunusual>>();
    }
}

} // namespace

Rig::Rig(unsigned model, unsigned seed) : random(seed), board(make_rtl(model, seed), seed) {
    const std::uint32_t features = board.read(P2PW_FEATURES);
    const std::uint32_t burst = features >> 16U;
    slots.resize(seed % 4 == 0 ? features >> 8U & 0xFFU : 1 + pick(5));
    // Each slot crosses a multiple of 4 GiB, so that its address has to carry.
    for (std::uint64_t& slot : slots)
        slot = (std::uint64_t{random() | 1U} << 32U) - burst * std::uint64_t{1 + pick(3)};
    marker = std::uint64_t{random()} << 32U | 0x12345000U;
    slot_bytes = pick(2) == 0 ? 1 + pick(5000) : burst * (1 + pick(8));
    first_count = 0U - pick(10);
    board.bus.on_write = [this](auto address, auto bytes) { return write(address, bytes); };
    board.bus.on_offer = [this](auto address) { offer(address); };
}

void Rig::set_up(std::uint32_t mode, std::uint32_t frame_limit) {
    const auto write_address = [&](std::uint64_t offset, std::uint64_t address) {
        REQUIRE(board.write(offset, static_cast<std::uint32_t>(address)));
        REQUIRE(board.write(offset + 4, static_cast<std::uint32_t>(address >> 32U)));
    };
    for (std::size_t slot = 0; slot < slots.size(); ++slot)
        write_address(P2PW_SLOT_TABLE + 8 * slot, slots[slot]);
    write_address(P2PW_MARKER_LOW, marker);
    board.write(P2PW_SLOT_COUNT, static_cast<std::uint32_t>(slots.size()));
    board.write(P2PW_SLOT_BYTES, slot_bytes);
    board.write(P2PW_FIRST_COUNT, first_count);
    board.write(P2PW_FRAME_LIMIT, frame_limit);
    release(0);
    board.write(P2PW_MODE, mode);
    received.clear();
    current_ = {};
    markers_offered_ = 0;
    failed = false;
    needs_credit_ = (mode & P2PW_MODE_FLOW) != P2PW_MODE_FLOW_FREE;
}

void Rig::start(std::uint32_t mode, std::uint32_t frame_limit) {
    set_up(mode, frame_limit);
    board.write(P2PW_CONTROL, P2PW_CONTROL_START);
}

void Rig::release(std::size_t frames) {
    released = frames;
    REQUIRE(board.write(P2PW_CREDIT, static_cast<std::uint32_t>(first_count + frames)));
}

void Rig::run_until(const std::function<bool()>& done) {
    const std::uint64_t end = board.now() + 3'000'000;
    while (!done()) {
        if (board.now() > end)
            FAIL("the core is stuck after " << received.size() << " frames");
        board.run(1 + pick(20));
    }
}

std::uint32_t Rig::await_halt() {
    run_until([&] { return (board.read(P2PW_STATUS) & P2PW_STATUS_HALTED) != 0; });
    REQUIRE(board.bus.idle());
    const std::uint64_t before = offers;
    board.run(300);
    REQUIRE(offers == before);
    return board.read(P2PW_STATUS);
}

void Rig::add_back_pressure() {
    board.bus.stall_percent = pick(4) * 25;
    board.bus.latency = 1 + pick(pick(2) == 0 ? 3 : 200);
    board.source_stall_percent = pick(3) * 30;
}

void Rig::send_random_frames(std::size_t longest) {
    board.source = [this, longest] {
        const std::array<std::size_t, 6> sizes = {
            pick(3), pick(130), slot_bytes - 1 + pick(3), 512 * pick(4), random(), random()};
        gateware::Frame frame = {Bytes(sizes[pick(sizes.size())] % (longest + 1)), pick(8) == 0};
        for (std::byte& byte : frame.bytes)
            byte = static_cast<std::byte>(random());
        return sent.emplace_back(std::move(frame));
    };
}

void Rig::offer(std::uint64_t address) {
    ++offers;
    last_offer = board.now();
    if (needs_credit_ && markers_offered_ >= released + slots.size())
        FAIL("frame " << markers_offered_ << " has no credit");
    if (address != marker)
        return;
    if (board.bus.unanswered() != 0 || failed)
        FAIL("a marker was offered before its data was answered with OKAY");
    marker_delay = std::max(marker_delay, board.now() - last_data_answer);
    ++markers_offered_;
}

bool Rig::write(std::uint64_t address, std::span<const std::byte> bytes) {
    if (writes_until_error-- == 0 || failed) {
        failed = true;
        return false;
    }
    const std::size_t slot = received.size() % slots.size();
    if (address == marker) {
        const auto count = static_cast<std::uint32_t>(first_count + received.size() + 1);
        Bytes expected(bytes.size() == 64 ? 64 : 4);
        std::memcpy(expected.data(), &count, sizeof count);
        REQUIRE(std::ranges::equal(bytes, expected));
        received.push_back(std::exchange(current_, {}));
    } else if (address == marker + P2P_RECORD_OFFSET + slot * sizeof(p2p_record)) {
        REQUIRE(bytes.size() == offsetof(p2p_record, user));
        std::memcpy(&current_.record, bytes.data(), bytes.size());
    } else if (address == slots[slot] + current_.bytes.size() &&
               current_.bytes.size() + bytes.size() <= slot_bytes) {
        current_.bytes.insert(current_.bytes.end(), bytes.begin(), bytes.end());
        last_data_answer = board.now();
    } else {
        FAIL("a stray write of " << bytes.size() << " bytes to 0x" << std::hex << address);
    }
    return true;
}

void check_frame(const Rig& rig, const Received& got, const gateware::Frame& sent) {
    const std::size_t length = std::min<std::size_t>(sent.bytes.size(), rig.slot_bytes);
    REQUIRE(std::ranges::equal(got.bytes, std::span(sent.bytes).first(length)));
    REQUIRE(got.record.length == length);
    REQUIRE(got.record.flags == ((sent.damaged ? P2P_RECORD_ERROR : 0) |
                                 (length < sent.bytes.size() ? P2P_RECORD_TRUNCATED : 0)));
}

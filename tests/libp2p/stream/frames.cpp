// SPDX-License-Identifier: MIT
#include "rig.hpp"
#include "support/record.hpp"

#include <cstring>
#include <regex>

using namespace test;
using p2p::WaitStatus;

TEST_CASE("kernels read every captured frame, across the wrap", "[frames]") {
    Rig rig({.slots = GENERATE(1U, 3U), .start = before_wrap});
    CHECK(rig.ring->waiter() == (gpu_waits() ? p2p::StreamWait::gpu : p2p::StreamWait::host));
    CHECK(rig.ring->pins()[0].info().placement ==
          (peer_is_software() || rig.options.memory != p2p::StreamMemory::vram
               ? p2p::Placement::host
               : p2p::Placement::vram));
    rig.capture(10);
    REQUIRE(rig.ring->drain(patience) == WaitStatus::reached);
    CHECK(rig.ring->completed() == 10);
    CHECK(rig.credit_reaches(10));
    rig.expect(10);
}

TEST_CASE("nothing runs before the marker, and then the host need not take part", "[ahead]") {
    Rig rig({.slots = 2, .ahead = 6});
    const unsigned ahead = gpu_waits() ? 6 : 0;
    for (unsigned n = 0; n < ahead; ++n)
        CHECK(rig.take().number() == n);
    CHECK_FALSE(rig.ring->next(100ms));
    CHECK(rig.ring->completed() == 0);
    CHECK(rig.credit() == 0);
    rig.send(ahead);
    CHECK(rig.credit_reaches(ahead));
    rig.expect(ahead);
}

TEST_CASE("a slot goes back only after every earlier frame has been released") {
    Rig rig({.slots = 3});
    rig.send(3);
    std::optional first = rig.take();
    std::optional second = rig.take();
    rig.take();
    CHECK_REFUSED(bad_argument, rig.ring->next(0s));
    second.reset();
    rig.expect(3);
    CHECK(rig.credit() == 0);
    first.reset();
    CHECK(rig.credit_reaches(3));
}

TEST_CASE("the card reads every frame that kernels have written, across the wrap", "[frames]") {
    Rig rig({.slots = 3, .direction = p2p::Direction::playout, .start = before_wrap});
    CHECK(rig.credit() == 0);
    for (int n = 0; n < 3; ++n)
        rig.take("fill_frame");
    while (rig.sent < 10) {
        const bool more = rig.sent + 3 < 10;
        if (more && gpu_waits())
            rig.take("fill_frame"); // must not overwrite the slot that is read below
        REQUIRE(rig.credit_reaches(rig.sent + 1));
        CHECK((rig.card->read(rig.slot(), frame_words) == pattern(rig.sent)));
        CHECK(rig.ring->drain(0s) == WaitStatus::timed_out);
        rig.signal(++rig.sent);
        if (more && !gpu_waits())
            rig.take("fill_frame");
    }
    CHECK(rig.ring->drain(patience) == WaitStatus::reached);
}

TEST_CASE("the host and kernels read each frame's record") {
    Rig rig;
    // The lab's card writes 512 bytes at a time, which is 16 records.
    std::array<p2p_record, 16> records = {};
    for (unsigned n = 0; n < 6; ++n) {
        records.at(n % 4) = {.sequence = 70 + n,
                             .timestamp = 1000UL * n,
                             .length = 1U << n,
                             .flags = P2P_RECORD_NEW_FORMAT};
        Words words(sizeof records / 4);
        std::memcpy(words.data(), records.data(), sizeof records);
        REQUIRE(rig.credit_reaches(n));
        rig.card->write(rig.ring->record_address().value, words);
        rig.send();
        const p2p_record seen = rig.take().record(patience).value_or(p2p_record{});
        CHECK(std::memcmp(&seen, &records.at(n % 4), sizeof seen) == 0);
    }
    CHECK(rig.device->tally().lengths == 63);
}

TEST_CASE("a stream ring counts the frames that the card has lost") {
    Rig rig;
    std::array<p2p_record, 16> records = {};
    const bool asks = GENERATE(true, false);
    std::uint64_t told = 0;
    for (const unsigned sequence : {70, 72, 73, 74, 75, 79}) {
        records.at(rig.sent % 4) = {.sequence = sequence};
        Words words(sizeof records / 4);
        std::memcpy(words.data(), records.data(), sizeof records);
        REQUIRE(rig.credit_reaches(rig.sent));
        rig.card->write(rig.ring->record_address().value, words);
        rig.send();
        if (const p2p::StreamFrame frame = rig.take(); asks) {
            CHECK(frame.sequence() == sequence);
            told += frame.dropped_before();
        }
    }
    CHECK(told == (asks ? 4 : 0));
    CHECK(rig.ring->counts().dropped == 4);
}

TEST_CASE("another stream's host function holds up no frame and no credit", "[.graphs]") {
    Rig rig;
    rig.ring.reset();
    if (GENERATE(true, false))
        rig.options.credit_register = p2p::BusAddress{rig.card->window()};
    rig.create();
    rig.capture(1); // loads the kernel
    const std::shared_ptr<void> occupied = rig.device->occupy_callbacks();
    rig.send(3);
    for (int n = 0; n < 3; ++n)
        rig.take();
    CHECK(rig.ring->drain(patience) == WaitStatus::reached);
    CHECK(eventually([&] {
        return rig.options.credit_register ? rig.card->read_window(rig.card->window(), 128)[0] == 4
                                           : rig.credit() == 4;
    }));
}

TEST_CASE("the index goes to a register of the card") {
    Rig rig;
    rig.ring.reset();
    rig.options.credit_register = p2p::BusAddress{rig.card->window()};
    rig.create();
    for (std::uint32_t n = 1; n <= 3; ++n) {
        rig.capture(1);
        CHECK(eventually([&] { return rig.card->read_window(rig.card->window(), 128)[0] == n; }));
    }
    rig.expect(3);
}

TEST_CASE("a silent channel does not hold up another", "[channels]") {
    Rig silent;
    Rig busy;
    if (gpu_waits())
        silent.take();
    busy.capture(6);
    busy.expect(6);
    CHECK(silent.ring->completed() == 0);
    silent.ring->cancel();
}

TEST_CASE("with the host's wait, a graph is launched only when its frames have arrived",
          "[.graphs]") {
    Rig rig({.slots = 2, .timeout = 50ms, .wait = p2p::StreamWait::host, .start = before_wrap});
    const auto launch = rig.device->capture([&] {
        for (int n = 0; n < 2; ++n)
            rig.take();
    });
    CHECK_REFUSED(bad_argument, rig.ring->replay(4));
    for (int round = 0; round < 4; ++round) {
        CHECK_FALSE(rig.ring->replay(2, 0s));
        rig.send();
        CHECK_FALSE(rig.ring->replay(2));
        CHECK_REFUSED(timed_out, rig.ring->drain());
        rig.send();
        REQUIRE(rig.ring->replay(2, patience));
        launch();
    }
    REQUIRE(rig.ring->drain(patience) == WaitStatus::reached);
    rig.expect(8);

    rig.send(2);
    rig.take();
    rig.send();
    CHECK_REFUSED(bad_argument, rig.ring->replay(2, patience)); // it would begin at slot 1
}

TEST_CASE("with the GPU's wait, a graph takes new frames in each launch", "[.graphs]") {
    Rig rig({.slots = 2, .wait = p2p::StreamWait::gpu, .start = before_wrap});
    const auto launch = rig.device->capture([&] {
        for (int n = 0; n < 4; ++n)
            rig.take();
    });
    CHECK_REFUSED(bad_argument, rig.ring->replay(3));
    for (int round = 0; round < 3; ++round) {
        rig.send();
        REQUIRE(rig.ring->replay(4, patience));
        launch();
        rig.send(3);
    }
    REQUIRE(rig.ring->drain(patience) == WaitStatus::reached);
    rig.expect(12);

    rig.send();
    REQUIRE(rig.ring->replay(4, patience));
    launch();
    REQUIRE(rig.credit_reaches(13));
    rig.ring->cancel();
    CHECK(rig.device->tally().skipped == 3);
    CHECK(rig.credit() == 13);
    CHECK_REFUSED(missing_frame, rig.ring->check());
}

TEST_CASE("a frame that is held past the capture of a graph is refused", "[.graphs]") {
    Rig rig({.slots = 2});
    std::optional<p2p::StreamFrame> held;
    rig.device->capture([&] { held = rig.take(); });
    CHECK_REFUSED(bad_argument, rig.ring->next(0s));
}

TEST_CASE("a persistent kernel captures, and ends when the ring is cancelled", "[.persistent]") {
    Rig rig({.slots = 3, .wait = p2p::StreamWait::persistent, .start = before_wrap});
    CHECK_REFUSED(bad_argument, rig.ring->next());
    rig.device->run("resident", nullptr, rig.ring->device(), 2 * 1000, 1);
    rig.send(9);
    REQUIRE(rig.credit_reaches(9));
    rig.ring->cancel();
    rig.expect(9);
    CHECK(rig.device->tally().lengths == 3 * (0 + 1 + 2)); // the sum of the slots' indices
}

TEST_CASE("a persistent kernel plays out", "[.persistent]") {
    const p2p::StreamOptions options = {
        .slots = 2, .direction = p2p::Direction::playout, .wait = p2p::StreamWait::persistent};
    if (setting("LAB_OPENCL", "") == "rocm" &&
        options_of(options).memory == p2p::StreamMemory::vram) {
        CHECK_THAT(error_of([&] { Rig{options}; }).what(),
                   contains("only the host can write this ring's index"));
        return;
    }
    Rig rig(options);
    rig.device->run("resident", nullptr, rig.ring->device(), 2 * 7 + 1, 1);
    while (rig.sent < 7) {
        REQUIRE(rig.credit_reaches(rig.sent + 1));
        CHECK((rig.card->read(rig.slot(), frame_words) == pattern(rig.sent)));
        rig.signal(++rig.sent);
    }
    rig.expect(7);
}

// Between frames, the runtime's own fences tend to empty the caches, which would hide a missing
// one.
TEST_CASE("a frame is fresh although a kernel has just read its slot", "[.caches]") {
    Rig rig({.slots = 1});
    REQUIRE(rig.ring->pins()[0].info().placement == p2p::Placement::vram);
    rig.send();
    void* const slot = rig.take().data();
    for (unsigned n = 1; n <= 3; ++n) {
        REQUIRE(rig.credit_reaches(n));
        take_record();
        rig.device->run("peek", slot, rig.ring->device(), 0);
        REQUIRE(eventually([] { return take_record().find("peek") != std::string::npos; }));
        rig.capture(1);
    }
    rig.expect(4);
}

TEST_CASE("ROCm gets the gate, a system-scope barrier, the work and the credit", "[.packets]") {
    const bool playout = GENERATE(false, true);
    Rig rig({.direction = playout ? p2p::Direction::playout : p2p::Direction::capture});
    const std::string work = playout ? "fill_frame" : "check_frame";
    const std::string barrier = "[^]* barrier acquire system release system[^]*";
    const std::string wait = gpu_waits() ? "gpup2p_gate" : peer_is_software() ? "" : " hdp";
    const std::string credit = gpu_waits() ? "gpup2p_credit" : "";
    const std::string flush = playout && !peer_is_software() ? "[^]* hdp" : "";
    const std::regex order(wait + barrier + work + (playout ? barrier : "[^]*") + credit + flush);
    for (unsigned n = 1; n <= 3; ++n) {
        take_record();
        playout ? static_cast<void>(rig.take("fill_frame")) : rig.capture(1);
        REQUIRE(rig.credit_reaches(n));
        const std::string record = take_record();
        INFO(record);
        CHECK(std::regex_search(record, order));
    }
}

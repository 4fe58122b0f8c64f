// SPDX-License-Identifier: MIT
// Tests waiting on markers, mostly by calling GPUP2P_IOC_WAIT directly.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <csignal>
#include <future>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

using namespace p2p;
using namespace test;

namespace {

struct Waiting : Rig {
    Buffer page{4_KiB};
    Node node;
    gpup2p_pin_info marker = node.pin(page.at(), 4_KiB, GPUP2P_PIN_MARKER);
    int event = ::eventfd(0, EFD_NONBLOCK);
    Restore closer{[this] { ::close(event); }};

    void signal(std::uint32_t value) const { card.signal(BusAddress{marker.segments}, value); }

    [[nodiscard]] int wait(std::uint32_t from, std::uint32_t count,
                           std::chrono::nanoseconds timeout = 30s) const {
        gpup2p_wait request = {.handle = marker.handle,
                               .from = from,
                               .count = count,
                               .timeout_ns = std::uint64_t(timeout.count())};
        return node.call(GPUP2P_IOC_WAIT, request);
    }

    [[nodiscard]] int watch(std::uint32_t count, int fd) const {
        gpup2p_wait request = {
            .flags = GPUP2P_WAIT_EVENTFD, .handle = marker.handle, .count = count, .eventfd = fd};
        return node.call(GPUP2P_IOC_WAIT, request);
    }

    /// Returns once the module has seen the value, which a second watch shows.
    void signal_watched(std::uint32_t value) const {
        pollfd second = {::eventfd(0, 0), POLLIN, 0};
        REQUIRE(watch(value, second.fd) == 0);
        signal(value);
        CHECK(::poll(&second, 1, 30'000) == 1);
        ::close(second.fd);
    }

    [[nodiscard]] bool readable(int milliseconds) const {
        pollfd one = {event, POLLIN, 0};
        return ::poll(&one, 1, milliseconds) == 1;
    }
};

} // namespace

TEST_CASE_METHOD(Waiting, "a wait holds while the card is idle or one short") {
    const std::uint32_t value = GENERATE(1U, 0x12346U, 0x90000000U);
    CHECK(wait(0, 0, 0s) == 0);
    auto waiter = std::async(std::launch::async, [&] { return wait(0, value); });
    CHECK(thread_waits());
    signal(value - 1);
    CHECK(wait(0, value, 20ms) == ETIMEDOUT);
    CHECK(thread_waits());
    signal(value);
    CHECK(waiter.get() == 0);
}

TEST_CASE_METHOD(Waiting, "a wait counts from a given reading, across the wrap") {
    signal(0xFFFFFFFF);
    CHECK(wait(0xFFFFFFFE, 3, 20ms) == ETIMEDOUT);
    signal(1);
    CHECK(wait(0xFFFFFFFE, 3) == 0);
}

TEST_CASE_METHOD(Waiting, "a signal interrupts a wait") {
    struct sigaction action = {};
    action.sa_handler = [](int) {};
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGALRM, &action, nullptr);
    ::ualarm(50'000, 50'000);
    const int result = wait(0, 1);
    ::ualarm(0, 0);
    CHECK(result == EINTR);
}

TEST_CASE_METHOD(Waiting, "a watch makes its eventfd readable, once, and can be replaced") {
    REQUIRE(watch(1, event) == 0);
    REQUIRE(watch(2, event) == 0);
    signal_watched(1);
    CHECK_FALSE(readable(0));
    signal(2);
    REQUIRE(readable(30'000));
    eventfd_t count = 0;
    ::eventfd_read(event, &count);
    signal_watched(3);
    CHECK(count == 1);
    CHECK_FALSE(readable(0));
}

TEST_CASE_METHOD(Waiting, "watches on a marker are limited") {
    for (int n = 0; n <= GPUP2P_MAX_WATCHES; ++n) {
        const int fd = ::eventfd(0, 0);
        CHECK(watch(1, fd) == (n < GPUP2P_MAX_WATCHES ? 0 : EDQUOT));
        ::close(fd);
    }
    CHECK(watch(1, node.fd) == EINVAL);
}

TEST_CASE_METHOD(Waiting, "a release ends the waits on its marker") {
    REQUIRE(watch(1, event) == 0);
    auto waiter = std::async(std::launch::async, [&] { return wait(0, 1); });
    CHECK(thread_waits());
    CHECK(node.release(marker.handle) == 0);
    CHECK(waiter.get() == ENODEV);
    CHECK(readable(30'000));
}

TEST_CASE_METHOD(Waiting, "a page of all ones satisfies no wait") {
    page.write(filled(4_KiB, 0xFF));
    CHECK(wait(0, 5) == ENODEV);
    CHECK(node.info(marker.handle).revoked == GPUP2P_REASON_VRAM_LOST);
}

TEST_CASE_METHOD(Rig, "a fresh marker page is zeroed up to its canary") {
    const Buffer page(4_KiB);
    page.write(filled(4_KiB, 0x77));
    const auto marker = Marker::vram(peer, page.at());
    CHECK(compare(page.read(0, Marker::writable_size), filled(Marker::writable_size, 0)) == "same");
    CHECK(compare(page.read(Marker::writable_size, 8), filled(8, 0)) != "same");
    CHECK_REFUSED(bad_range, Marker::vram(peer, Buffer(8_KiB).at(512)));
}

TEST_CASE_METHOD(Rig, "the library's markers count the card's writes under each policy") {
    const bool in_vram = GENERATE(true, false);
    const std::uint64_t start = GENERATE(0ULL, 0xFFFFFFFFULL);
    const auto marker = in_vram ? vram_marker(start) : Marker::host(peer, start);
    std::uint64_t count = start;
    for (const auto policy : {WaitPolicy::spin, WaitPolicy::adaptive, WaitPolicy::interrupt}) {
        CHECK(marker.wait(++count, 10ms, {policy}) == WaitStatus::timed_out);
        card.signal(marker.address(), std::uint32_t(count));
        CHECK(marker.wait(count, 30s, {policy}) == WaitStatus::reached);
    }
}

TEST_CASE_METHOD(Rig, "the host can advance a marker for a card that writes none") {
    const auto marker = vram_marker();
    auto waiter = std::async(std::launch::async,
                             [&] { return marker.wait(1, 30s, {WaitPolicy::interrupt}); });
    CHECK(thread_waits());
    marker.advance(1);
    CHECK(waiter.get() == WaitStatus::reached);
}

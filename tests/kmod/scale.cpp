// SPDX-License-Identifier: MIT
// Tests that rings and waits work at their documented limits.
#include "buffer.hpp"
#include "support/catch.hpp"

#include <sys/resource.h>

#include <future>

using namespace p2p;
using namespace test;

TEST_CASE_METHOD(Rig, "a ring of 1,024 slots captures with a limit of 1,024 open files") {
    rlimit before = {};
    ::getrlimit(RLIMIT_NOFILE, &before);
    const rlimit low = {1024, before.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &low) == 0);
    const Restore restore([&] { ::setrlimit(RLIMIT_NOFILE, &before); });

    constexpr std::uint32_t slots = 1024;
    const Bytes data = random_bytes(slots * lab::block_size, 1);
    card.load(data);
    FrameRing ring = make_ring({.frame_size = lab::block_size, .slots = slots});
    const lab::Stream stream = {
        .slots = {ring.slot_addresses().begin(), ring.slot_addresses().end()},
        .frame_size = lab::block_size,
        .marker = ring.marker_address(),
        .frames = slots};
    const auto running = ring.start([&](const Ring&) { card.start(stream); }, [&] { card.stop(); });
    Bytes captured;
    for (std::uint32_t n = 0; n < slots; ++n) {
        const Frame frame = ring.next(30s).value();
        captured.insert(captured.end(), frame.data().begin(), frame.data().end());
    }
    CHECK(compare(captured, data) == "same");
}

TEST_CASE_METHOD(Rig, "100 threads can sleep on one marker") {
    const auto marker = vram_marker();
    // Each sleeping wait holds an eventfd. Those beyond the module's limit also wake so often that
    // a slow guest never shows them asleep.
    const auto eventfds = [] {
        std::error_code closed;
        return std::ranges::count_if(
            std::filesystem::directory_iterator("/proc/self/fd"), [&](const auto& entry) {
                return std::filesystem::read_symlink(entry, closed) == "anon_inode:[eventfd]";
            });
    };
    const auto before = eventfds();
    std::vector<std::future<WaitStatus>> waits(100);
    for (auto& wait : waits)
        wait = std::async(std::launch::async,
                          [&] { return marker.wait(1, 60s, {WaitPolicy::interrupt}); });
    CHECK(eventually([&] { return eventfds() >= before + std::ssize(waits); }));
    card.signal(marker.address(), 1);
    for (auto& wait : waits)
        CHECK(wait.get() == WaitStatus::reached);
}

// SPDX-License-Identifier: MIT
// The software peer as a card that plays a ring by itself.
#include "rig.hpp"
#include "support/errors.hpp"

#include <filesystem>
#include <fstream>
#include <unistd.h>

using namespace test;
using namespace p2p::literals;

namespace {

struct Playing {
    Playing() = default;
    Playing(const Playing&) = delete;
    Playing& operator=(const Playing&) = delete;
    ~Playing() {
        ::unsetenv("GPUP2P_SOFTWARE_FILE");
        ::unsetenv("GPUP2P_SOFTWARE_FPS");
        std::filesystem::remove(file);
    }

    [[nodiscard]] p2p::FrameRing ring(std::uint64_t size) const {
        return {peer, p2p::Gpu::nearest(peer), {.frame_size = size}};
    }

    p2p::Peer peer = p2p::Peer::open("software");
    std::string file = "/tmp/gpup2p's frames " + std::to_string(::getpid());
};

} // namespace

TEST_CASE_METHOD(Playing, "a VRAM ring on the software peer gets a test pattern in system RAM") {
    p2p::FrameRing frames = ring(4_KiB + 2);
    CHECK(frames.pins()[0].info().placement == p2p::Placement::host);
    for (std::uint32_t n = 0; n < 20; ++n) {
        const p2p::Frame frame = frames.next(patience).value();
        std::vector<std::uint32_t> words(1025);
        for (std::uint32_t i = 0; i < words.size(); ++i)
            words[i] = n * 0x9E3779B9U + i;
        CHECK(std::memcmp(frame.data().data(), words.data(), 4_KiB + 2) == 0);
        CHECK(frame.record().sequence == n);
        CHECK(frame.record().length == 4_KiB + 2);
    }
}

TEST_CASE_METHOD(Playing, "the software peer plays a file in a loop, with a short last frame") {
    std::ofstream(file) << "0123456789";
    ::setenv("GPUP2P_SOFTWARE_FILE", file.c_str(), 1);
    p2p::FrameRing frames = ring(4);
    for (const std::string expected : {"0123", "4567", "89", "0123", "4567", "89"}) {
        const p2p::Frame frame = frames.next(patience).value();
        CHECK(std::memcmp(frame.data().data(), (expected + '\0').c_str(), 4) == 0);
        CHECK(frame.record().length == expected.size());
    }
}

TEST_CASE_METHOD(Playing, "the software peer sends no faster than its frame rate") {
    ::setenv("GPUP2P_SOFTWARE_FPS", "99.5", 1);
    p2p::FrameRing frames = ring(4);
    const auto start = std::chrono::steady_clock::now();
    for (int n = 0; n < 11; ++n)
        REQUIRE(frames.next(patience));
    CHECK(std::chrono::steady_clock::now() - start >= 100ms);
}

TEST_CASE_METHOD(Playing, "the software peer names a setting that it cannot use") {
    std::ofstream(file).close();
    const auto [variable, value, cause] = GENERATE(table<const char*, const char*, const char*>({
        {"GPUP2P_SOFTWARE_FILE", "", "is empty"},
        {"GPUP2P_SOFTWARE_FILE", "/tmp", "is not a regular file"},
        {"GPUP2P_SOFTWARE_FILE", "/no/such/file", "cannot be read"},
        {"GPUP2P_SOFTWARE_FPS", "0", "frames per second"},
        {"GPUP2P_SOFTWARE_FPS", "59,94", "frames per second"},
        {"GPUP2P_SOFTWARE_FPS", "nan", "frames per second"},
    }));
    ::setenv(variable, *value != '\0' ? value : file.c_str(), 1);
    CHECK_THAT(error_of([&] { static_cast<void>(ring(4)); }).what(),
               contains(variable) && contains(cause));
    CHECK(peer.pins().empty());
}

TEST_CASE_METHOD(Playing, "the software peer plays a ring in system RAM, unless the program does") {
    CHECK(p2p::FrameRing::host(peer, {.frame_size = 4}).next(patience));
    const p2p::SoftwareCard card;
    CHECK_FALSE(p2p::FrameRing::host(peer, {.frame_size = 4}).next(50ms));
}

// SPDX-License-Identifier: MIT
// <p2p/rocm.hpp> with Debian's HIP, on the simulated KFD in the lab.
#include "record.hpp"
#include "rig.hpp"

#include <p2p/mailbox.hpp>
#include <p2p/rocm.hpp>

using namespace test;
using namespace p2p::literals;

namespace {

/// Found at run time, so that one program serves both versions.
template <typename... Args>
void hip(const char* name, Args... args) {
    static void* const runtime = [] {
        void* newer = ::dlopen("libamdhip64.so.6", RTLD_NOW);
        return newer ? newer : ::dlopen("libamdhip64.so.5", RTLD_NOW);
    }();
    REQUIRE(runtime);
    INFO(name);
    REQUIRE(reinterpret_cast<int (*)(Args...)>(::dlsym(runtime, name))(args...) == 0);
}

std::shared_ptr<char> device_memory(std::size_t size) {
    char* pointer = nullptr;
    hip("hipMalloc", &pointer, size);
    return {pointer, [](char* memory) { hip("hipFree", memory); }};
}

p2p::Reason reason_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const p2p::Error& error) {
        return error.reason();
    }
    return p2p::Reason::none;
}

constexpr int host_to_device = 1;
constexpr int device_to_host = 2;

} // namespace

TEST_CASE("the card writes at a HIP pointer, and the bytes on either side stay", "[.hip]") {
    const p2p::Peer peer = p2p::Peer::open();
    const auto card = Card::open();
    // The second small allocation lies at an offset in a dma-buf that it shares with the first.
    const auto page = device_memory(4096);
    const auto memory = device_memory(3 * frame_size);
    Words expected = pattern(1, 3 * frame_words);
    hip("hipMemcpy", memory.get(), expected.data(), 3 * frame_size, host_to_device);

    const p2p::Pin pin = p2p::rocm::pin(peer, memory.get() + frame_size, frame_size);
    const p2p::Marker marker = p2p::rocm::marker(peer, page.get());
    const Words frame = pattern(2);
    card->write(pin.address().value, frame);
    card->signal(marker.address().value, 1);
    REQUIRE(marker.wait(1, std::chrono::seconds(30)) == p2p::WaitStatus::reached);

    Words seen(expected.size());
    hip("hipMemcpy", seen.data(), memory.get(), 3 * frame_size, device_to_host);
    std::copy(frame.begin(), frame.end(), expected.begin() + frame_words);
    CHECK_SAME(seen, expected);
}

TEST_CASE("each acquire flushes HDP, and then sends a system-scope barrier", "[.hip]") {
    const auto memory = device_memory(2_MiB);
    const p2p::rocm::Caches caches(memory.get());
    void* stream = nullptr;
    if (GENERATE(true, false))
        hip("hipStreamCreate", &stream);
    for (int frame = 0; frame < 20; ++frame) {
        hip("hipStreamSynchronize", stream);
        take_record();
        caches.acquire(stream);
        hip("hipMemcpyDtoDAsync", memory.get(), memory.get() + 4096, std::size_t{64}, stream);
        hip("hipStreamSynchronize", stream);
        const std::string record = take_record();
        INFO(record);
        const std::size_t copy = record.find("__amd_rocclr_copyBuffer");
        REQUIRE(copy != std::string::npos);
        CHECK(record.find(" barrier acquire system", record.find(" hdp")) < copy);
    }
}

TEST_CASE("host memory, foreign pointers and ranges past the end are refused", "[.hip]") {
    const p2p::Peer peer = p2p::Peer::open();
    const auto memory = device_memory(2_MiB);
    void* host = nullptr;
    hip("hipHostMalloc", &host, std::size_t{4096}, 0U);
    const auto pin = [&](const void* pointer, std::uint64_t size) {
        return reason_of([&] { p2p::rocm::pin(peer, pointer, size); });
    };
    CHECK(pin(host, 4096) == p2p::Reason::system_ram);
    CHECK(pin(&peer, 8) == p2p::Reason::unknown_gpu_address);
    CHECK(pin(nullptr, 8) == p2p::Reason::unknown_gpu_address);
    CHECK(pin(memory.get() + 4096, 2_MiB) == p2p::Reason::bad_range);
    CHECK(pin(memory.get(), 0) == p2p::Reason::bad_range);
}

TEST_CASE("a mailbox's page is shared with HIP past the GPU's caches", "[.hip]") {
    const p2p::Pin pin = p2p::Pin::host(p2p::Peer::open(), p2p::Mailbox::size);
    const auto memory = device_memory(4096);
    take_record();
    const std::shared_ptr<void> shared = p2p::rocm::share(pin.map());
    CHECK_THAT(
        take_record(),
        contains("userptr " + std::to_string(std::uintptr_t(pin.map().data())) + " coherent"));
    p2p::Mailbox(pin.map().data()).post(77);
    cl_uint seen = 0;
    hip("hipMemcpyDtoD", memory.get(), shared.get(), sizeof seen);
    hip("hipMemcpy", &seen, memory.get(), sizeof seen, device_to_host);
    CHECK(seen == 77);
}

TEST_CASE("pinning a pointer needs ROCm in the process", "[.no-rocm]") {
    const p2p::Peer peer = p2p::Peer::open();
    CHECK(reason_of([&] { p2p::rocm::pin(peer, &peer, 8); }) == p2p::Reason::no_rocm);
}

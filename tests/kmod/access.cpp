// SPDX-License-Identifier: MIT
// Tests permissions, per-user limits and the validation of arguments.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace p2p;
using namespace test;

namespace {

constexpr uid_t nobody = 65534;

/// Runs `action` as the user nobody, and returns its error code.
Reason as_nobody(const std::function<void()>& action) {
    return Reason(Child([&] {
                      must(::setuid(nobody) == 0, "setuid");
                      return int(error_of(action).reason());
                  }).wait());
}

Restore open_to_all(const std::string& name) {
    const std::string path = "/dev/gpup2p/" + name;
    ::chmod(path.c_str(), 0666);
    return Restore([=] { ::chmod(path.c_str(), 0600); });
}

} // namespace

TEST_CASE_METHOD(Rig, "a user without permission on the node can do nothing") {
    CHECK(as_nobody([] { Peer::open(env("LAB_CARD")); }) == Reason::permission);
    CHECK(as_nobody([] { Peer::enable(env("LAB_EDU")); }) == Reason::permission);
    const Restore control = open_to_all("control");
    CHECK(as_nobody([] { Peer::enable(env("LAB_EDU")); }) == Reason::permission);
    CHECK(as_nobody([] { Peer::disable(env("LAB_CARD")); }) == Reason::permission);
    CHECK(::open(("/dev/gpup2p/" + peer.name()).c_str(), O_RDONLY) == -1);
}

TEST_CASE_METHOD(Rig, "a user neither sees nor reaches another's pins") {
    const auto pin = Pin::host(peer, 4_KiB);
    const Restore node = open_to_all(peer.name());
    Child other([&] {
        must(::setuid(nobody) == 0, "setuid");
        const auto own = Pin::host(Peer::open(peer.name()), 4_KiB);
        card.capture(own.address(), 4_KiB);
        try {
            card.capture(pin.address(), 4_KiB);
            return 1;
        } catch (const std::system_error&) {
            return peer.pins().size() == 1 && peer.pins()[0].uid == nobody ? Child::park() : 2;
        }
    });
    REQUIRE(other.parked());
    CHECK(peer.pins().size() == 2);
}

TEST_CASE("a handle means nothing in another open file") {
    const Node owner;
    const Node other;
    const auto pin = owner.host(4_KiB);
    CHECK(other.release(pin.handle) == ENOENT);
    CHECK_THROWS(other.map(pin));
    CHECK(owner.release(pin.handle) == 0);
}

TEST_CASE_METHOD(Rig, "VRAM is limited for each user, and a buffer is charged whole and once") {
    const Restore limit = set_parameter("gpup2p", "max_vram_mb", "3");
    const Buffer first(2_MiB);
    const Buffer second(2_MiB);
    {
        const auto one = Pin::vram(peer, first.at(), 4_KiB);
        const auto two = Pin::vram(peer, first.at(1_MiB), 1_MiB);
        const Error error = error_of([&] { Pin::vram(Peer::open(), second.at(), 4_KiB); });
        CHECK(error.reason() == Reason::byte_limit);
        CHECK_THAT(error.what(), contains("4 MiB with this buffer; the limit is 3 MiB"));
    }
    CHECK_NOTHROW(Pin::vram(peer, second.at(), 2_MiB));
}

TEST_CASE_METHOD(Rig, "host memory and the number of pins are limited for each user") {
    const Restore bytes = set_parameter("gpup2p", "max_host_mb", "1");
    const Restore pins = set_parameter("gpup2p", "max_pins", "2");
    const auto all = Pin::host(peer, 1_MiB);
    CHECK_REFUSED(host_limit, Pin::host(peer, 1));
    const auto second = vram(1);
    CHECK_REFUSED(object_limit, vram(1));
    CHECK(as_nobody([&] { Pin::host(peer, 1_MiB); }) == Reason::none);
}

TEST_CASE("fdinfo shows what a file holds") {
    const Node node;
    const auto pin = node.pin(Buffer(8_KiB).at(), 5000);
    const std::string text = read_file("/proc/self/fdinfo/" + std::to_string(node.fd));
    CHECK_THAT(text, contains("gpup2p-peer:\t" + env("LAB_CARD")));
    CHECK_THAT(text, contains("handle=" + std::to_string(pin.handle) + " placement=vram address=" +
                              to_string(BusAddress{pin.segments}) + " length=5000"));
}

TEST_CASE_METHOD(Rig, "each kind of bad buffer has its own reason") {
    const Buffer buffer(8_KiB);
    CHECK_REFUSED(bad_range, Pin::vram(peer, buffer.at(), 0));
    CHECK_REFUSED(bad_range, Pin::vram(peer, buffer.at(4_KiB), 4_KiB + 1));
    CHECK_REFUSED(bad_range, Pin::vram(peer, VramSource{buffer.at().dmabuf, UINT64_MAX}, 2));
    CHECK_REFUSED(bar_too_small, Pin::vram(peer, gpu, gpu.aperture.size + 1));
    CHECK_REFUSED(not_dmabuf, Pin::vram(peer, VramSource{STDOUT_FILENO}, 1));
    CHECK_REFUSED(not_dmabuf, Pin::vram(peer, VramSource{999}, 1));
    CHECK_REFUSED(not_dmabuf, Pin::vram(peer, VramSource{}, 1));

    const int read_only = read_only_dmabuf();
    CHECK_REFUSED(read_only, Pin::vram(peer, VramSource{read_only}, 1));
    ::close(read_only);
    CHECK(nothing_is_pinned());
}

TEST_CASE("an argument may grow, as long as what the kernel does not know is zero") {
    const Node node;
    struct {
        gpup2p_header header;
        std::uint32_t flags;
        std::uint32_t handle;
        std::uint64_t future;
    } longer = {.handle = node.host(1).handle, .future = 1};
    CHECK(node.call(GPUP2P_IOC_RELEASE, longer) == E2BIG);
    CHECK(longer.header.reason == GPUP2P_REASON_BAD_ARGUMENT);
    longer.future = 0;
    CHECK(node.call(GPUP2P_IOC_RELEASE, longer) == 0);
    CHECK(longer.header.reason == GPUP2P_REASON_NONE);
}

TEST_CASE("short arguments, reserved bits and unknown commands are refused") {
    const Node node;
    for (gpup2p_alloc_host request : {gpup2p_alloc_host{.header = {.size = 16}, .length = 1},
                                      gpup2p_alloc_host{.flags = 1U << 31U, .length = 1},
                                      gpup2p_alloc_host{.caching = 3, .length = 1},
                                      gpup2p_alloc_host{.length = 1, .reserved = 1}}) {
        CHECK(node.call(GPUP2P_IOC_ALLOC_HOST, request) == EINVAL);
        CHECK(request.header.reason == GPUP2P_REASON_BAD_ARGUMENT);
    }
    gpup2p_enable enable = {};
    CHECK(node.call(GPUP2P_IOC_ENABLE, enable) == ENOTTY);
}

TEST_CASE("a pin whose handle cannot be delivered is not left behind") {
    const Node node;
    void* page = ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    auto& request = *static_cast<gpup2p_alloc_host*>(page);
    request = {.header = {.size = sizeof request}, .length = 1};
    ::mprotect(page, 4096, PROT_READ);
    CHECK(node.call(GPUP2P_IOC_ALLOC_HOST, request) == EFAULT);
    ::munmap(page, 4096);
    CHECK(nothing_is_pinned());
}

TEST_CASE("a mapping must be shared, and lie within its pin") {
    const Node node;
    const auto pin = node.host(8_KiB);
    const auto offset = off_t(pin.mmap_offset);
    CHECK(::mmap(nullptr, 8_KiB, PROT_READ, MAP_PRIVATE, node.fd, offset) == MAP_FAILED);
    CHECK(::mmap(nullptr, 12_KiB, PROT_READ, MAP_SHARED, node.fd, offset) == MAP_FAILED);
    CHECK(::mmap(nullptr, 8_KiB, PROT_READ, MAP_SHARED, node.fd, offset + 4096) == MAP_FAILED);
    const auto mapping = node.map(pin);
    CHECK(::mremap(mapping.data(), 8_KiB, 16_KiB, MREMAP_MAYMOVE) == MAP_FAILED);
    ::munmap(mapping.data(), mapping.size());
}

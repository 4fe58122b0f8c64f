// SPDX-License-Identifier: MIT
// Tests the lifetime of pins across release, close, munmap, fork and process death.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <cstring>
#include <sys/mman.h>
#include <sys/socket.h>
#include <thread>
#include <unistd.h>

using namespace p2p;
using namespace test;

namespace {

void send_fd(int socket, int fd) {
    char byte = 0;
    iovec data = {&byte, 1};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
    msghdr message = {.msg_iov = &data,
                      .msg_iovlen = 1,
                      .msg_control = control,
                      .msg_controllen = sizeof control};
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
    must(::sendmsg(socket, &message, 0) == 1, "sendmsg");
}

} // namespace

TEST_CASE_METHOD(Rig, "kill -9 stops a free-running card before its memory is used again") {
    card.load(filled(1_MiB, 0xEE));
    Child owner([] {
        Rig own;
        const auto pin = own.vram(1_MiB);
        const auto marker = own.vram_marker();
        own.card.start({.slots = {pin.address()},
                        .frame_size = 1_MiB,
                        .marker = marker.address(),
                        .disk_length = 1_MiB});
        return marker.wait(3, 30s) == WaitStatus::reached ? Child::park() : 1;
    });
    REQUIRE(owner.parked());
    REQUIRE(card.status().running);
    owner.kill();
    CHECK_FALSE(card.status().running);
    CHECK(card.status().stop_reason == Reason::abandoned);

    const auto next = vram(4_MiB);
    std::memset(next.map().data(), 0x11, 4_MiB);
    // The card works in order, so a write that it still had queued lands before this one.
    send(vram(4_KiB), filled(4_KiB, 0xEE));
    CHECK(compare(next.map(), filled(4_MiB, 0x11)) == "same");
}

TEST_CASE_METHOD(Rig, "a forked child does not delay the stop when its parent is killed") {
    int ends[2];
    REQUIRE(::pipe(ends) == 0);
    const Restore end_helper([&] { ::close(ends[0]), ::close(ends[1]); });
    Child owner([&] {
        Rig own;
        const auto pin = own.vram(4_KiB);
        own.card.start({.slots = {pin}, .frame_size = 4_KiB, .interval = 1ms});
        const Child helper([&] {
            char unused = 0;
            ::close(ends[1]);
            return int(::read(ends[0], &unused, 1));
        });
        return Child::park();
    });
    REQUIRE(owner.parked());
    REQUIRE(card.status().running);
    owner.kill();
    CHECK_FALSE(card.status().running);
    CHECK(peer.pins().at(0).revoked == Reason::abandoned);
}

TEST_CASE_METHOD(Rig, "an orderly release does not stop the card, unless it asks to") {
    const std::uint32_t before = card.status().stops;
    (void)vram(4_KiB);
    CHECK(card.status().stops == before);
    vram(4_KiB).stop_card_on_release();
    CHECK(card.status().stops == before + 1);
}

TEST_CASE_METHOD(Rig, "a pin that the card's driver holds outlasts its release") {
    const Buffer buffer(64_KiB);
    const Bytes data = random_bytes(64_KiB, 1);
    card.load(data);
    {
        const auto pin = Pin::vram(peer, buffer.at(), 64_KiB);
        card.start({.slots = {pin}, .frame_size = 64_KiB, .disk_length = 64_KiB, .interval = 1ms});
    }
    buffer.write(filled(64_KiB, 0));
    CHECK(eventually([&] { return compare(buffer.read(), data) == "same"; }));
    CHECK(backend_users() == 1);
    card.stop();
    CHECK(nothing_is_pinned());
}

TEST_CASE_METHOD(Rig, "the card's driver finds no range that is not wholly in a live pin") {
    auto pin = std::make_optional(vram(8_KiB));
    const BusAddress address = pin->address();
    const std::uint32_t handle = pin->info().handle;
    CHECK_NOTHROW(card.capture(address + 4_KiB, 4_KiB));
    CHECK_THROWS(card.capture(address + 4_KiB, 8_KiB));
    pin.reset();
    CHECK_THROWS(card.capture(address, 4_KiB));
    CHECK_THROWS(card.capture(lab::Target::by_handle(handle), 4_KiB));
}

TEST_CASE_METHOD(Rig, "a mapping keeps its pin after the close, until the munmap") {
    Node node;
    const auto pin = node.pin(Buffer(64_KiB).at(), 64_KiB);
    const auto mapping = node.map(pin);
    node.close();

    const Bytes data = random_bytes(64_KiB, 2);
    send(BusAddress{pin.segments}, data);
    ::munmap(mapping.data(), 16_KiB);
    CHECK(compare(mapping.subspan(16_KiB), std::span(data).subspan(16_KiB)) == "same");
    ::munmap(mapping.data(), mapping.size());
    CHECK(nothing_is_pinned());
}

TEST_CASE_METHOD(Rig, "a mapping that outlives its pin is harmless") {
    const Buffer buffer(64_KiB);
    const Node node;
    const auto pin = GENERATE(true, false) ? node.pin(buffer.at(), 64_KiB) : node.host(64_KiB);
    const auto mapping = node.map(pin);
    buffer.write(filled(64_KiB, 0x55));
    std::memset(mapping.data(), 0x55, mapping.size());

    CHECK(node.release(pin.handle) == 0);
    CHECK(node.release(pin.handle) == ENOENT);
    CHECK(compare(mapping, filled(64_KiB, 0)) == "same");
    std::memset(mapping.data(), 0x66, mapping.size());
    CHECK(compare(buffer.read(), filled(64_KiB, 0x55)) == "same");
    ::munmap(mapping.data(), mapping.size());
}

TEST_CASE_METHOD(Rig, "after a fork, the last close releases the pins") {
    Node node;
    (void)node.pin(Buffer(4_KiB).at(), 4_KiB);
    Child heir(Child::park);
    REQUIRE(heir.parked());
    node.close();
    CHECK(peer.pins().size() == 1);
    heir.kill();
    CHECK(nothing_is_pinned());
}

TEST_CASE_METHOD(Rig, "a forked child's copy of a Pin ends without ending the parent's") {
    auto pin = std::make_optional(vram(4_KiB));
    Child copy([&] {
        pin.reset();
        return 0;
    });
    CHECK(copy.wait() == 0);
    CHECK_NOTHROW(pin->check());
}

TEST_CASE_METHOD(Rig, "a forked child neither returns its parent's slot nor stops its card") {
    auto ring = std::make_optional(make_ring({.frame_size = 4_KiB}));
    bool stopped = false;
    auto running = std::make_optional(ring->start([](const Ring&) {}, [&] { stopped = true; }));
    card.signal(ring->marker_address(), 1);
    auto frame = ring->next(30s);
    Child copy([&] {
        frame.reset();
        running.reset();
        ring.reset();
        return stopped ? 1 : 0;
    });
    CHECK(copy.wait() == 0);
    CHECK(fetch(ring->credit_address(), 4).front() == std::byte{0});
    frame.reset();
    CHECK(fetch(ring->credit_address(), 4).front() == std::byte{1});
}

TEST_CASE_METHOD(Rig, "a file that is passed on and never received releases its pins") {
    int sockets[2];
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    {
        const Node node;
        (void)node.pin(Buffer(4_KiB).at(), 4_KiB);
        send_fd(sockets[0], node.fd);
    }
    CHECK(peer.pins().size() == 1);
    ::close(sockets[0]);
    ::close(sockets[1]);
    CHECK(nothing_is_pinned());
}

TEST_CASE_METHOD(Rig, "a pin keeps its GPU awake", "[pm_usage][routes]") {
    const std::string path = "/sys/bus/pci/devices/" + env("LAB_GPU") + "/power/runtime_usage";
    const Buffer buffer(4_KiB);
    const auto usage = [&] { return std::stoi(read_file(path)); };
    // amdgpu holds a reference while a job runs, such as the clearing of a new buffer. That can
    // raise any one reading, so a leak must add up over several pins.
    free_kept();
    const int before = usage();
    int while_pinned = std::numeric_limits<int>::max();
    for (int round = 0; round < 4; ++round) {
        for (const Route route : routes()) {
            const auto pin = Pin::vram(peer, buffer.at(), 4_KiB, {.route = route});
            while_pinned = std::min(while_pinned, usage());
        }
    }
    free_kept(); // amdgpu has a reference of its own for each attachment to a dma-buf
    CHECK(eventually([&] { return usage() <= before && usage() < while_pinned; }));
}

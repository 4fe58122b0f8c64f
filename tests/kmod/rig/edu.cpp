// SPDX-License-Identifier: MIT
#include "edu.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace test {

namespace {

constexpr std::uint64_t card_memory = 0x40000;
enum Register { source = 0x80 / 8, destination, count, command };
enum Command : std::uint64_t { running = 1, to_bus = 2 };

} // namespace

Edu::Edu() {
    const std::string path = "/sys/bus/pci/devices/" + env("LAB_EDU") + "/resource0";
    const int fd = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    void* page = ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(page != MAP_FAILED, "map edu's registers");
    ::close(fd);
    registers_ = static_cast<std::uint64_t*>(page);
}

Edu::~Edu() { ::munmap(const_cast<std::uint64_t*>(registers_), 4096); }

void Edu::transfer(std::uint64_t from, std::uint64_t to, std::size_t length, bool outward) const {
    registers_[source] = from;
    registers_[destination] = to;
    registers_[count] = length;
    registers_[command] = outward ? running | to_bus : running;
    must(eventually([&] { return (registers_[command] & running) == 0; }), "edu's transfer");
}

void Edu::load(std::span<const std::byte> bytes) const {
    const auto pin = p2p::Pin::host(p2p::Peer::open(env("LAB_EDU")), bytes.size());
    std::copy(bytes.begin(), bytes.end(), pin.map().begin());
    transfer(pin.address().value, card_memory, bytes.size(), false);
}

void Edu::write(p2p::BusAddress to, std::size_t length, std::size_t offset) const {
    transfer(card_memory + offset, to.value, length, true);
}

Restore enable_edu(const p2p::EnableOptions& options) {
    p2p::Peer::enable(env("LAB_EDU"), options);
    return Restore([] {
        if (::access(("/dev/gpup2p/" + env("LAB_EDU")).c_str(), F_OK) == 0)
            p2p::Peer::disable(env("LAB_EDU"), true);
    });
}

} // namespace test

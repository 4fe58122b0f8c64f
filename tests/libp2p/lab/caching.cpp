// SPDX-License-Identifier: MIT
// x86 records the caching of a BAR in its PAT list, but that of RAM in each page's flags.
#include "rig.hpp"

#include <fcntl.h>
#include <fstream>
#include <unistd.h>

using p2p::Caching;
using test::Lab;

namespace {

std::uint64_t entry(const char* path, std::uint64_t index) {
    std::uint64_t value = 0;
    const int fd = open(path, O_RDONLY);
    REQUIRE(pread(fd, &value, sizeof value, static_cast<off_t>(index * sizeof value)) == 8);
    close(fd);
    return value;
}

/// Finds the line of `path` whose address range contains `address`, and returns the rest of it.
std::string line_for(const char* path, std::uint64_t address) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        const std::size_t at = line.find("0x");
        char* end = nullptr;
        if (at != std::string::npos && std::strtoull(&line[at], &end, 16) <= address &&
            *end == '-' && address < std::strtoull(end + 1, &end, 16))
            return end;
    }
    return "no line";
}

std::uint64_t touch(const std::byte& byte) {
    (void)*static_cast<const volatile std::byte*>(&byte);
    return reinterpret_cast<std::uintptr_t>(&byte);
}

} // namespace

TEST_CASE_METHOD(Lab, "the kernel records host memory with the caching that was asked for") {
    const auto caching = GENERATE(Caching::cached, Caching::write_combined, Caching::uncached);
    const auto pin = p2p::Pin::host(peer, 64_KiB, caching);
    for (const std::byte* byte : {&pin.map().front(), &pin.map().back()}) {
        const std::uint64_t page = entry("/proc/self/pagemap", touch(*byte) / 4096) << 9U >> 9U;
        const std::uint64_t flags = entry("/proc/kpageflags", page);
        // KPF_ARCH; and KPF_UNCACHED, which became KPF_ARCH_2.
        CHECK((flags >> 38U & 1U) == (caching == Caching::write_combined ? 1 : 0));
        CHECK(((flags >> 39U | flags >> 41U) & 1U) == (caching == Caching::uncached ? 1 : 0));
    }
}

TEST_CASE_METHOD(Lab, "the kernel's PAT list has the VRAM aperture as write-combined") {
    const auto pin = p2p::Pin::vram(peer, gpu, 64_KiB);
    touch(pin.map().front());
    CHECK_THAT(line_for("/sys/kernel/debug/x86/pat_memtype_list", pin.info().aperture.start),
               test::contains("write-combining"));
}

// Only the debug kernel shows page tables. Linux's PAT makes PWT write-combined and PCD uncached.
TEST_CASE_METHOD(Lab, "the page tables map each placement with its caching", "[.ptdump]") {
    const auto bits = [](const p2p::Pin& pin) {
        const std::string line =
            line_for("/sys/kernel/debug/page_tables/current_kernel", touch(pin.map().front()));
        std::string found;
        for (const char* bit : {"USR", "PWT", "PCD", "PAT"})
            found += line.find(bit) != std::string::npos ? bit : "";
        return found;
    };
    CHECK(bits(p2p::Pin::host(peer, 4_KiB, Caching::cached)) == "USR");
    CHECK(bits(p2p::Pin::host(peer, 4_KiB, Caching::write_combined)) == "USRPWT");
    CHECK(bits(p2p::Pin::host(peer, 4_KiB, Caching::uncached)) == "USRPCD");
    CHECK(bits(p2p::Pin::vram(peer, gpu, 4_KiB)) == "USRPWT");
}

// SPDX-License-Identifier: MIT
#include "memory/copy/routines.hpp"
#include "rig.hpp"

#include <algorithm>
#include <cstring>
#include <random>
#include <sys/mman.h>

namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t room = 10 * page;

/// A buffer of random bytes between two guard pages.
class Guarded {
public:
    explicit Guarded(std::mt19937& random) {
        void* area = mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(area != MAP_FAILED);
        data = static_cast<std::byte*>(area) + page;
        REQUIRE(mprotect(data, room, PROT_READ | PROT_WRITE) == 0);
        std::generate_n(data, room, [&] { return static_cast<std::byte>(random()); });
    }
    Guarded(const Guarded&) = delete;
    ~Guarded() { munmap(data - page, room + 2 * page); }

    std::byte* data;
};

/// Chooses an offset that is next to the first guard page, next to the second, or random.
std::size_t place(std::mt19937& random, std::size_t size) {
    const auto choice = random() % 3;
    return choice == 0 ? 0 : choice == 1 ? room - size : random() % (room - size + 1);
}

} // namespace

TEST_CASE("each copy routine equals memcpy at any size and alignment, between guard pages") {
    using p2p::detail::CopyRoutine;
    const auto direction = GENERATE(&CopyRoutine::to_mapping, &CopyRoutine::from_mapping);
    REQUIRE(std::string(p2p::detail::copy_routines().back().name) == "portable");
    for (const CopyRoutine& routine : p2p::detail::copy_routines()) {
        std::mt19937 random(5);
        const Guarded from(random);
        const Guarded to(random);
        const std::vector<std::byte> before(to.data, to.data + room);
        for (std::size_t round = 0; round < 12000; ++round) {
            const std::size_t size = round < 9000 ? round % 300 : random() % (room + 1);
            const std::size_t source = place(random, size);
            const std::size_t target = place(random, size);
            std::vector<std::byte> expected = before;
            std::memcpy(expected.data() + target, from.data + source, size);
            std::memcpy(to.data, before.data(), room);

            (routine.*direction)(to.data + target, from.data + source, size);

            CAPTURE(routine.name, size, source, target);
            REQUIRE(std::memcmp(to.data, expected.data(), room) == 0);
        }
    }
}

TEST_CASE("a copy into too little room is refused, and writes nothing") {
    const std::vector<std::byte> from(9, std::byte{1});
    std::vector<std::byte> to(8);
    CHECK(test::error_code_of([&] { p2p::copy_to_mapping(to, from); }) == "bad_range");
    CHECK(test::error_code_of([&] { p2p::copy_from_mapping(to, from); }) == "bad_range");
    p2p::copy_to_mapping({}, {});
    CHECK(to == std::vector<std::byte>(8));
}

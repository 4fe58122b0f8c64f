// SPDX-License-Identifier: MIT
// The rules of the model's caches, as docs/lab.md states them.
#include "support/catch.hpp"

#include <mi210/caches.hpp>

using namespace mi210;
using enum MemoryType;

namespace {

/// One page at address 0, whose first word the tests use.
struct Rig final : AddressSpace {
    explicit Rig(MemoryType of, unsigned flaws = unprobed_data) : type(of) {
        caches.set_flaws(flaws);
        caches.enter(*this);
    }

    [[nodiscard]] bool is_mapped(u64 /*address*/) const override { return true; }
    [[nodiscard]] Page page(u64 /*address*/) const override {
        return {.address = reinterpret_cast<u64>(memory.data()), .type = type};
    }
    void read(u64 /*address*/, std::span<std::byte> /*to*/) const override { FAIL(); }
    void write(u64 /*address*/, std::span<const std::byte> /*from*/) const override { FAIL(); }

    u32 load(unsigned unit = 0, Path path = Path::vector) {
        u32 word = 0;
        caches.load(unit, path, 0, std::as_writable_bytes(std::span(&word, 1)));
        return word;
    }
    u32 poll() {
        u32 word = 0;
        caches.load_coherent(0, Path::vector, 0, std::as_writable_bytes(std::span(&word, 1)));
        return word;
    }
    void store(u32 word) { caches.store(0, 0, std::as_bytes(std::span(&word, 1))); }

    alignas(page_size) std::array<u32, page_size / 4> memory = {};
    MemoryType type;
    Caches caches;
};

} // namespace

TEST_CASE("a unit's own caches keep a line of any type, until each is invalidated") {
    Rig rig(uc);
    CHECK(rig.load() + rig.load(0, Path::scalar) + rig.load(1) == 0);
    rig.memory[0] = 1;
    CHECK(rig.load() == 0);
    CHECK(rig.load(2) == 1);
    rig.caches.invalidate(0, Path::vector);
    CHECK(rig.load() == 1);
    CHECK(rig.load(1) == 0);
    CHECK(rig.load(0, Path::scalar) == 0);
    rig.caches.acquire(Scope::agent);
    CHECK(rig.load(1) + rig.load(0, Path::scalar) == 2);
}

TEST_CASE("L2 hides a write from outside by the page's type and the mode") {
    const auto [type, flaws, after_poll, after_kernel_fence] =
        GENERATE(table<MemoryType, unsigned, u32, u32>({{uc, unprobed_data, 1, 1},
                                                        {cc, unprobed_data, 1, 1},
                                                        {cc, unprobed_marker, 0, 0},
                                                        {rw, 0, 1, 1},
                                                        {rw, unprobed_data, 0, 0},
                                                        {nc, 0, 0, 1}}));
    Rig rig(type, flaws);
    CHECK(rig.load() == 0);
    rig.memory[0] = 1;
    rig.caches.acquire(Scope::agent);
    CHECK(rig.poll() == after_poll);
    rig.caches.invalidate_noncoherent();
    CHECK(rig.poll() == after_kernel_fence);
    rig.caches.acquire(Scope::system);
    CHECK(rig.load() == 1);
}

TEST_CASE("L2 holds a kernel's write back by the page's type and the mode") {
    const auto [type, flaws, at_once] =
        GENERATE(table<MemoryType, unsigned, u32>({{uc, unprobed_data, 1},
                                                   {cc, unprobed_marker, 1},
                                                   {rw, 0, 1},
                                                   {rw, unprobed_data, 0},
                                                   {nc, 0, 0}}));
    Rig rig(type, flaws);
    rig.store(1);
    rig.memory[1] = 7; // in the same line
    rig.caches.release(Scope::agent);
    CHECK(rig.load(1) == 1);
    CHECK(rig.memory[0] == at_once);
    rig.caches.write_back();
    CHECK(rig.memory[0] == 1);
    rig.store(2);
    rig.caches.release(Scope::system);
    CHECK(rig.memory[0] == 2);
    CHECK(rig.memory[1] == 7);
}

TEST_CASE("an atomic passes L1, and a copy engine's write probes L2") {
    Rig rig(rw);
    CHECK(rig.load(1) == 0);
    rig.store(5);
    CHECK(rig.caches.update(1, 0, 4, [](u64 old) { return old + 1; }) == 5);
    rig.caches.probe(std::as_bytes(std::span(rig.memory)));
    CHECK(rig.memory[0] == 6);
    rig.memory[0] = 9;
    CHECK(rig.poll() == 9);
}

TEST_CASE("an unknown mode of the caches is refused") {
    CHECK_THROWS_WITH(parse_cache_flaws("documented,off"), test::contains("no mode 'off'"));
}

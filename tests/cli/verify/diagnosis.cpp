// SPDX-License-Identifier: MIT
// Plants each fault of a data path in seeded random transfers, and checks its diagnosis.
#include "support/verify/diagnosis.hpp"

#include "support/catch.hpp"

#include <algorithm>
#include <random>

using namespace cli::verify;

namespace {

constexpr std::size_t guard = 512;

struct Transfer {
    Transfer(const std::string& pattern, unsigned seed)
        : random(seed), size(2048 + 64 * pick(100)), data(make_data(pattern)),
          plan(guard, size, data, seed), image(plan.poison) {}

    std::size_t pick(std::size_t below) { return random() % below; }

    Bytes make_data(const std::string& pattern) {
        Bytes bytes = Expectation("", pattern, size).frame(0).value_or(Bytes(size));
        if (pattern.empty())
            std::ranges::generate(bytes, [&] { return std::byte(random()); });
        return bytes;
    }

    /// Writes `bytes` at an offset of the buffer, and returns the findings.
    Findings write(View bytes, std::ptrdiff_t offset = 0) {
        std::ranges::copy(bytes, image.begin() + guard + offset);
        return diagnose_data(plan, image);
    }

    std::mt19937 random;
    std::size_t size;
    Bytes data;
    Plan plan;
    Bytes image;
};

/// Runs `test` on each pattern, and on random data, with 30 seeds.
template <typename Test>
void for_each_transfer(const Test& test) {
    for (const char* pattern : {"", "counter", "bytes"}) {
        for (unsigned seed = 1; seed <= 30; ++seed) {
            CAPTURE(pattern, seed);
            Transfer transfer(pattern, seed);
            test(transfer);
        }
    }
}

void check_first(const Findings& findings, const std::string& code, std::uint64_t bytes) {
    REQUIRE_FALSE(findings.empty());
    CAPTURE(findings[0].message);
    REQUIRE(findings[0].code == code);
    REQUIRE(findings[0].bytes == bytes);
}

} // namespace

TEST_CASE("a right transfer has no finding, and none is told from one of zeros") {
    for_each_transfer([](Transfer& t) {
        REQUIRE(diagnose_data(t.plan, t.image).at(0).code == "nothing_written");
        REQUIRE(t.write(t.data).empty());
    });
    Transfer zeros("zeros", 1);
    CHECK(zeros.write(zeros.data).empty());
}

TEST_CASE("any one wrong byte fails the transfer") {
    for_each_transfer([](Transfer& t) {
        Bytes sent = t.data;
        sent[t.pick(t.size)] ^= std::byte(1 + t.pick(255));
        REQUIRE_FALSE(t.write(sent).empty());
    });
}

TEST_CASE("a short transfer and a gap are measured to the byte") {
    for_each_transfer([](Transfer& t) {
        const std::size_t missing = 2 + t.pick(100);
        check_first(t.write(View(t.data).first(t.size - missing)), "short", missing);
        check_first(t.write(View(t.data).last(1), std::ptrdiff_t(t.size) - 1), "gaps", missing - 1);
    });
}

TEST_CASE("writes beside the buffer are measured, and an overrun is in the dump") {
    for_each_transfer([](Transfer& t) {
        const std::size_t excess = 1 + t.pick(guard);
        t.data.resize(t.size + excess);
        check_first(t.write(t.data), "overrun", excess);
        REQUIRE(std::ranges::equal(written_part(t.plan, t.image), t.data));
        REQUIRE(t.write(Bytes(3), -3).back().code == "underrun");
    });
}

TEST_CASE("swapped bytes and words are named with their widths") {
    const auto [mask, code, words] = GENERATE(table<std::size_t, std::string, std::string>(
        {{1, "bytes_swapped", "the bytes in each 16 bits are in reverse order"},
         {3, "bytes_swapped", "the bytes in each 32 bits are in reverse order"},
         {63, "bytes_swapped", "the bytes in each 512 bits are in reverse order"},
         {2, "words_swapped", "the 16-bit words in each 32 bits"},
         {4, "words_swapped", "the 32-bit words in each 64 bits"},
         {28, "words_swapped", "the 32-bit words in each 256 bits are in reverse order"}}));
    for_each_transfer([mask = mask, code = code, words = words](Transfer& t) {
        Bytes sent(t.size);
        for (std::size_t at = 0; at < t.size; ++at)
            sent[at] = t.data[at ^ mask];
        const Findings findings = t.write(sent);
        REQUIRE(findings.size() == 1);
        REQUIRE(findings[0].code == code);
        REQUIRE_THAT(findings[0].message, test::contains(words));
    });
}

TEST_CASE("a wrong start address, or a lost first beat, is a shift") {
    for_each_transfer([](Transfer& t) {
        const std::size_t by = 1 + t.pick(64);
        check_first(t.write(t.data, std::ptrdiff_t(by)), "shifted", by);
        t.image = t.plan.poison;
        check_first(t.write(View(t.data).subspan(by)), "shifted", by);
    });
}

TEST_CASE("a beat that is lost or sent twice is found where it happened") {
    for_each_transfer([](Transfer& t) {
        const auto beat = std::ptrdiff_t{4} << t.pick(5);
        const auto at = beat * std::ptrdiff_t(2 + t.pick(8));
        Bytes sent = t.data;
        sent.erase(sent.begin() + at, sent.begin() + at + beat);
        const Findings lost = t.write(sent);
        check_first(lost, "shifted", beat);
        // The first byte after the loss may be right by chance.
        REQUIRE(lost[0].offset.value() / 2 == at / 2);

        sent = t.data;
        sent.insert(sent.begin() + at, t.data.begin() + at - beat, t.data.begin() + at);
        const Findings twice = t.write(View(sent).first(t.size));
        check_first(twice, "repeated", beat);
        REQUIRE(twice[0].offset == at);
    });
}

TEST_CASE("a source that is stuck on its first beat is a repetition") {
    for_each_transfer([](Transfer& t) {
        const std::size_t beat = 8U << t.pick(4);
        Bytes sent(t.size);
        for (std::size_t at = 0; at < t.size; ++at)
            sent[at] = t.data[at % beat];
        check_first(t.write(sent), "repeated", beat);
    });
}

TEST_CASE("without an expectation, any data passes, but a short transfer does not") {
    for_each_transfer([](Transfer& t) {
        t.plan.expected.reset();
        REQUIRE(t.write(View(t.data).first(t.size - 4)).at(0).code == "short");
        REQUIRE(t.write(t.data).empty());
    });
}

TEST_CASE("an early marker is measured by the bytes that came after it") {
    for_each_transfer([](Transfer& t) {
        const std::size_t late = 1 + t.pick(t.size);
        t.write(View(t.data).first(t.size - late));
        const Bytes at_marker = t.image;
        t.write(t.data);
        REQUIRE(diagnose_order(t.plan, at_marker, t.image).value().bytes == late);
        REQUIRE_FALSE(diagnose_order(t.plan, t.image, t.image));
    });
}

TEST_CASE("a marker's wrong value is explained") {
    CHECK(diagnose_marker_value(0, 0x01000000, 1).code == "marker_swapped");
    CHECK(diagnose_marker_value(0xFFFFFFE0, 0xE1FFFFFF, 0xFFFFFFE4).code == "marker_swapped");
    CHECK(diagnose_marker_value(0, 0x100, 1).offset == 1);
    CHECK(diagnose_marker_value(0, 2, 1).code == "wrong_marker");
    CHECK(diagnose_marker_value(1, 0, 1).code == "wrong_marker");
}

TEST_CASE("a record is not taken for a misplaced marker") {
    const Transfer t("counter", 1);
    Bytes page(4088);
    page[512 + 20] = std::byte{1};
    CHECK(diagnose_missing_marker(t.plan, t.image, page, 1).code == "no_marker");
    page[64] = std::byte{1};
    CHECK(diagnose_missing_marker(t.plan, t.image, page, 1).offset == 64);
}

TEST_CASE("the faults of both IOMMUs are read, for this card only") {
    const p2p::PciAddress card = {.bus = 2};
    const auto address = [&](const char* line) {
        return parse_fault(line, card).value_or(Fault{}).address.value;
    };
    CHECK(address("3,9,1,-;DMAR: [DMA Write NO_PASID] Request device [02:00.0] fault addr 0x1000 "
                  "[fault reason 0x05] PTE Write access is not set") == 0x1000);
    CHECK(address("DMAR: [DMA Read] Request device [02:00.0] PASID ffffffff fault addr ffe000 "
                  "[fault reason 06]") == 0xffe000);
    CHECK(address("labcard 0000:02:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0001 "
                  "address=0x2000 flags=0x0020]") == 0x2000);
    CHECK(address("DMAR: [DMA Write NO_PASID] Request device [12:00.0] fault addr 0x1000") == 0);
}

TEST_CASE("a fault at a buffer's low address bits means that the upper ones are wrong") {
    const auto code = [](std::uint64_t buffer, std::uint64_t fault) {
        const Target target = {"the buffer", {{buffer}, 0x10000}};
        return diagnose_fault({{fault}}, {&target, 1}).code;
    };
    CHECK(code(0x7fff'ffe1'0000, 0xffe1'1000) == "upper_bits_dropped");
    CHECK(code(0x7fff'ffe1'0000, 0xff'ffe1'0000) == "upper_bits_dropped");
    CHECK(code(0xffe1'0000, 0x0fe1'0000) == "upper_bits_dropped");
    CHECK(code(0xffe1'0000, 0xffff'ffff'ffe1'0000) == "upper_bits_dropped");
    CHECK(code(0x7fff'ffe1'0000, 0x7fff'ffe2'0000) == "iommu_blocked");
    CHECK(code(0xffe1'0000, 0x1000) == "iommu_blocked");
}

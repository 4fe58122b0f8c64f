// SPDX-License-Identifier: MIT
#include "support/catch.hpp"

#include <p2p/address.hpp>

#include <random>

using namespace p2p;

TEST_CASE("a PCI address is read with or without its domain, in either case") {
    const PciAddress expected = {0, 0x0c, 0x1f, 7};
    CHECK(PciAddress::parse("0000:0c:1f.7") == expected);
    CHECK(PciAddress::parse("0C:1F.7") == expected);
    CHECK(PciAddress::parse("10000:01:00.0") == PciAddress{0x10000, 1, 0, 0});
}

TEST_CASE("what is not a PCI address is not read as one") {
    const char* text = GENERATE("", "3", "0.0", "03:00", "03:00.8", "03:20.0", "100:00.0",
                                ":03:00.0", "0:0:03:00.0", "03:00.0 ", "0x3:00.0", "-1:00.0",
                                "10ee:7038", "100000000:03:00.0", "../03:00.0");
    CAPTURE(text);
    CHECK_FALSE(PciAddress::parse(text).has_value());
}

TEST_CASE("any PCI address survives being printed and read") {
    std::mt19937 random(1);
    for (int n = 0; n < 1000; ++n) {
        const PciAddress address = {std::uint32_t(random()), std::uint8_t(random()),
                                    std::uint8_t(random() % 32), std::uint8_t(random() % 8)};
        REQUIRE(PciAddress::parse(to_string(address)) == address);
    }
}

TEST_CASE("a size just over a limit never reads as equal to it") {
    CHECK(format_size(1) == "1 byte");
    CHECK(format_size(1023) == "1023 bytes");
    CHECK(format_size(256_MiB) == "256 MiB");
    CHECK(format_size(256_MiB + 1) == "256.1 MiB");
    CHECK(format_size(1536_MiB) == "1.5 GiB");
    CHECK(format_size(UINT64_MAX) == "16 EiB");
}

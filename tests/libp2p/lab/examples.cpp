// SPDX-License-Identifier: MIT
// Each example prints the addresses for its card, and this test programs the card with them.
#include "rig.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

namespace {

constexpr std::uint64_t frames = 6;
const std::string file = "/dev/shm/example-frames";

struct Example {
    /// Returns the exit status.
    int run(const std::string& command, bool playout) {
        std::FILE* output = popen(("build/examples/" + command).c_str(), "r");
        std::string line(256, '\0');
        REQUIRE(std::fgets(line.data(), static_cast<int>(line.size()), output) != nullptr);
        std::vector<lab::Target> addresses;
        std::istringstream words(line);
        for (std::uint64_t value = 0; words >> std::hex >> value;)
            addresses.emplace_back(p2p::BusAddress{value});
        REQUIRE(addresses.size() == 6);
        card.start({.slots = {addresses.begin() + 2, addresses.end()},
                    .frame_size = 1_MiB,
                    .marker = addresses[0],
                    .credit = addresses[1],
                    .frames = frames,
                    .playout = playout});
        card.finish();
        std::array<char, 256> last = {};
        if (std::fgets(last.data(), last.size(), output) != nullptr)
            result = last.data();
        return pclose(output);
    }

    std::string result; ///< the line that follows the addresses
    lab::Card card;
};

} // namespace

TEST_CASE_METHOD(Example, "the capture examples, in C++ and C, save what the card sent") {
    const std::string name = GENERATE("capture_ring", "capture_c");
    const auto source = test::noise(frames * 1_MiB, name.size());
    card.load(source);
    CHECK(run(name + " " + std::to_string(frames) + " " + file, false) == 0);
    std::vector<char> saved(source.size() + 1);
    saved.resize(std::ifstream(file).read(saved.data(), std::ssize(saved)).gcount());
    CHECK(test::same(std::as_bytes(std::span(saved)), source));
}

TEST_CASE_METHOD(Example, "the playout example gives the card its file") {
    auto source = test::noise(frames * 1_MiB - 1000, 20);
    std::ofstream(file).write(reinterpret_cast<const char*>(source.data()), std::ssize(source));
    CHECK(run("playout_ring " + file, true) == 0);
    source.resize(frames * 1_MiB);
    CHECK(test::same(card.read(source.size()), source));
}

TEST_CASE_METHOD(Example, "a GPU example adds up what the card sent", "[.gpu-example]") {
    const char* name = std::getenv("EXAMPLE");
    REQUIRE(name != nullptr);
    const auto source = test::noise(frames * 1_MiB, 21);
    std::uint32_t sum = 0;
    for (std::size_t at = 0; at < source.size(); at += sizeof sum) {
        std::uint32_t word = 0;
        std::memcpy(&word, &source[at], sizeof word);
        sum += word;
    }
    card.load(source);
    CHECK(run(name + (" " + std::to_string(frames)), false) == 0);
    CHECK(result == "sum " + std::to_string(sum) + "\n");
}

// SPDX-License-Identifier: MIT
#include "any_input.hpp"
#include "board.hpp"
#include "support/text.hpp"

#include <random>

using test::answer;
using test::Board;
using test::contains;

namespace {

/// Changes `text` in the ways that an email program or a Windows shell might.
std::string mangle(const std::string& text, std::mt19937& random) {
    const auto pick = [&](std::vector<std::string> from) { return from[random() % from.size()]; };
    const std::string quote = pick({"", "> ", ">> ", "> > ", "    ", "\t"});
    const std::string end = pick({"", "  ", "\t"}) + pick({"\n", "\r\n", "\r", "\r\r\n", "\n\n"});
    const bool upper = random() % 2 == 0;
    std::string out =
        pick({"", "\n\n", "$ sudo lspci -xxxx\n", "Cc: me\n03:00.0 is ours\n"}) + quote;
    for (const char each : text)
        if (each == '\n')
            out.append(end).append(quote);
        else
            out += upper ? static_cast<char>(std::toupper(each)) : each;
    out += pick({"", "$ ", "-- \nSent from a phone\n"});

    const std::string mark = pick({"", "\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"});
    if (mark.size() != 2)
        return mark + out;
    std::string wide = mark;
    for (const char each : out)
        wide += mark[0] == '\xFF' ? std::string{each, '\0'} : std::string{'\0', each};
    return wide;
}

} // namespace

TEST_CASE("doctor: a dump gives the same answer however it was saved or quoted") {
    const std::string clean = Board(Board::Layout::one_switch).dump();
    const std::string expected = answer(clean);
    REQUIRE(expected.starts_with(R"({"verdict":"works")"));
    std::mt19937 random(6);
    for (int round = 0; round < 120; ++round)
        REQUIRE(answer(mangle(clean, random)) == expected);
}

TEST_CASE("text: any editor's file becomes the same lines") {
    const auto bytes = [](auto text) {
        return std::string(reinterpret_cast<const char*>(text.data()),
                           text.size() * sizeof text[0]);
    };
    // In UTF-16, one byte of this character is a line feed.
    const std::string expected = "a b # 上 c\nd\n";
    CHECK(cli::plain_text("\uFEFFa\tb # 上\u00A0c\r\n\uFEFFd\r") == expected);
    CHECK(cli::plain_text(bytes(std::u16string(u"\uFEFFa b # 上 c\r\nd\r\n"))) == expected);
    CHECK(cli::plain_text(bytes(std::u32string(U"\uFEFFa b # 上 c\nd\n"))) == expected);
    CHECK(cli::plain_text("x\xA0y") == "x y");
    // These are longer in UTF-8 than in the file, and the last two end in half a character.
    CHECK(cli::plain_text(bytes(std::u16string(u"\uFEFF上下\U0001F600上"))) == "上下\U0001F600上");
    CHECK(cli::plain_text(bytes(std::u16string(u"\uFEFF上\xD83D"))) == "上 ");
    CHECK(cli::plain_text("\xA0\xA0x\rx\ny\xE4\xB8") == "  x\nx\ny ");
    // A letter that only looks like K must reach the command that refuses it.
    CHECK(cli::plain_text("64\u041A") == "64\u041A");
    CHECK(cli::plain_text("").empty());
}

TEST_CASE("doctor: a dump cut short at any byte never works, and names the command to run") {
    Board board(Board::Layout::ports);
    board.host().identity(0x8086, 0x2020, 0x0600);
    const std::string whole = board.dump();
    REQUIRE(answer(whole).starts_with(R"({"verdict":"works")"));
    std::mt19937 random(7);
    for (std::size_t round = 0; round < 1500; ++round) {
        // Truncate at every byte of the GPU's first rows, and then at random positions.
        const std::size_t size =
            round < 1000 ? whole.find("04:00.0") + round : random() % (whole.size() - 2);
        const std::string got = answer(whole.substr(0, size));
        CAPTURE(size, got);
        REQUIRE((got.starts_with("refused") || got.starts_with(R"({"verdict":"cannot tell")")));
        REQUIRE_THAT(got, contains("sudo lspci -vvvxxxx"));
    }
}

TEST_CASE("doctor: a dump that is cut between two devices is not taken as whole") {
    Board board(Board::Layout::ports);
    board.host().identity(0x8086, 0x2020, 0x0600);
    test::Config& port = board.functions["00:03.0"].bridge(test::Config::root_port, 5);
    REQUIRE(answer(board.dump()).starts_with(R"({"verdict":"works")")); // the slot is empty

    port.set(0x53, 0x20, 1); // its link is active
    board.functions["05:00.0"].identity(0x1172, 1, 0x0580).express(test::Config::endpoint);
    const std::string whole = board.dump();
    CHECK(answer(whole).starts_with(R"({"verdict":"works")"));
    const std::string cut = whole.substr(0, whole.find("05:00.0"));
    CHECK(answer(cut).starts_with(R"({"verdict":"cannot tell")"));
    CHECK_THAT(answer(cut), contains("ends before the device behind the bridge 0000:00:03.0"));
    const inventory::Machine machine = doctor::read_dump(cut);
    CHECK(doctor::analyse(machine, "03:00.0", "04:00.0").pairs[0].verdict() ==
          doctor::Level::advice);
}

TEST_CASE("doctor: a warning at any byte of a dump changes nothing") {
    const std::string clean = Board(Board::Layout::ports).dump(64);
    const std::string expected = answer(clean);
    for (std::size_t at = 0; at < clean.size(); ++at)
        REQUIRE(answer(std::string(clean).insert(at, "pcilib: read failed\n")) == expected);
}

TEST_CASE("doctor: any register values give an answer within the output's rules") {
    std::mt19937 random(8);
    int judged = 0;
    for (int round = 0; round < 400; ++round) {
        Board board(round % 2 == 0 ? Board::Layout::ports : Board::Layout::one_switch);
        for (auto& [address, config] : board.functions)
            for (int change = 0; change < 8; ++change)
                config.bytes[random() % 0x190] = static_cast<std::uint8_t>(random());
        judged += answer(board.dump()).starts_with("refused") ? 0 : 1;
    }
    CHECK(judged > 300);
}

TEST_CASE("doctor: damaged input is refused with its cause") {
    Board board(Board::Layout::ports);
    const std::string clean = board.dump();
    const auto with = [&](const std::string& from, const std::string& to) {
        return answer(std::string(clean).replace(clean.find(from), from.size(), to));
    };
    CHECK_THAT(answer(""), contains("not the output of lspci"));
    CHECK_THAT(answer(board.dump(0)), contains("no hex bytes"));
    CHECK_THAT(answer(clean + clean), contains("0000:00:00.0 twice"));
    CHECK_THAT(answer(clean.substr(20)), contains("start is missing"));
    CHECK_THAT(with("\n20:", "\n"), contains("line 5 does not follow"));
    CHECK_THAT(with("\n20: 00", "\n20: zz"), contains("line 4 is not 16 hex bytes"));

    board.gpu().set(0x180, 0x10010015);
    CHECK_THAT(answer(board.dump()), contains("0000:04:00.0 loops"));
    board.card().set(0x41, 0x40, 1);
    CHECK_THAT(answer(board.dump()), contains("0000:03:00.0 loops"));
}

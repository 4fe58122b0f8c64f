// SPDX-License-Identifier: MIT
#include "board.hpp"

#include <cmath>

using test::Board;
using test::contains;
using test::Judged;
using Layout = Board::Layout;

TEST_CASE("doctor: one switch works under any host bridge, at its links' ceiling") {
    Board board(Layout::one_switch);
    board.functions["01:00.0"].link(1, 1); // traffic never takes the switch's uplink
    board.functions["00:01.0"].acs_redirect();
    Judged judged(board);
    CHECK(judged.verdict == "works");
    CHECK(judged.pair.path.accepted == true);
    CHECK(std::lround(judged.pair.ceiling.value() * 100) == 720); // 7.877 * 256 / 280
    CHECK_THAT(judged.about["bar"], contains("256 MiB, and can grow to 8 GiB"));
    CHECK_THAT(judged.about["dma_mask"], contains("needs 39-bit addresses"));
    for (const char* line :
         {"\n     `- 0000:01:00.0 [2.5 GT/s x1] PEX", "\n        |- 0000:02:00.0 PEX",
          "\n        |  `- 0000:03:00.0 card [8 GT/s x8] ", "\n        `- 0000:02:01.0 PEX",
          "\n           `- 0000:04:00.0 GPU"})
        CHECK_THAT(judged.text, contains(line));
}

TEST_CASE("doctor: separate ports work only under a host bridge that Linux trusts") {
    Board board(Layout::ports);
    CHECK(Judged(board).verdict == "cannot tell");
    CHECK(Judged(board).pair.path.accepted == false);
    board.host().identity(0x8086, 0x2f00, 0x0600);
    CHECK(Judged(board).verdict == "works");

    board.host().identity(0x1022, 0x1480, 0x0600);
    CHECK_FALSE(Judged(board).pair.path.host_trusted.has_value());
    board.functions["00:18.3"].identity(0x1022, 0x1443, 0x0600);
    CHECK(Judged(board).verdict == "works");
    board.functions["00:18.3"].identity(0x1022, 0x1603, 0x0600);
    CHECK(Judged(board).pair.path.host_trusted == false);
}

TEST_CASE("doctor: some Xeons are trusted within one host bridge only") {
    const auto [id, trusted] = GENERATE(std::pair(0x2f00U, false), std::pair(0x2020U, true));
    Board board(Layout::ports);
    board.functions.erase("00:02.0");
    board.functions["02:00.0"].bridge(test::Config::root_port, 4).identity(0x8086, id, 0x0604);
    board.host().identity(0x8086, id, 0x0600);
    CHECK(Judged(board).pair.path.host_trusted == trusted);
}

TEST_CASE("doctor: ACS redirect in a switch sends traffic over its uplink, and has a cure") {
    Board board(Layout::one_switch);
    board.functions["02:00.0"].acs_redirect();
    board.functions["01:00.0"].link(3, 4).best_link(3, 4);
    CHECK(Judged(board).pair.path.accepted == false);
    board.host().identity(0x8086, 0x2020, 0x0600);
    Judged judged(board);
    CHECK(judged.verdict == "works but slowly");
    CHECK(std::lround(judged.pair.ceiling.value() * 100) == 360);
    CHECK_THAT(judged.about["acs"], contains("pci=disable_acs_redir=0000:02:00.0 "));
}

TEST_CASE("doctor: a link below its best is slow only if it is the bottleneck") {
    Board board(Layout::one_switch);
    board.gpu().best_link(4, 16);
    CHECK(Judged(board).verdict == "works");
    board.card().link(3, 2);
    CHECK(Judged(board).verdict == "works but slowly");
    CHECK_THAT(Judged(board).about["link"], contains("x2, and could do 8 GT/s x8. Reseat"));
    board.functions["02:00.0"].best_link(3, 2);
    CHECK_THAT(Judged(board).about["link"], contains("Its slot offers only 8 GT/s x2"));
}

TEST_CASE("doctor: payload sizes, logged errors and bus mastering are reported") {
    Board board(Layout::one_switch);
    board.gpu().payload(0, 1).set(0x104, 1U << 18U).set(0x110, 0x2001);
    board.card().set(4, 2, 2);
    Judged judged(board);
    CHECK(judged.pair.payload == 128U);
    CHECK_THAT(judged.about["payload"], contains("the card may send 256"));
    CHECK_THAT(judged.about["aer"], contains("errors: malformed packet, receiver error."));
    CHECK_THAT(judged.about["bus_master"], contains("is off"));
}

TEST_CASE("doctor: a GPU whose BAR has no address will not work") {
    Board board(Layout::one_switch);
    board.gpu().set(0x14, 0);
    CHECK(Judged(board).verdict == "will not work");
}

TEST_CASE("doctor: a dump without root, extended space or a bridge is never a guess") {
    Board board(Layout::one_switch);
    board.host().identity(0x8086, 0x2020, 0x0600);
    for (const std::size_t size : {64U, 256U}) {
        Judged judged(doctor::read_dump(board.dump(size)));
        CHECK(judged.verdict == "cannot tell");
        CHECK_FALSE(judged.pair.ceiling);
        CHECK_FALSE(judged.about.contains("acs"));
        CHECK_THAT(judged.about["input"], contains("sudo lspci -vvvxxxx"));
    }
    board.functions.erase("02:01.0");
    CHECK(Judged(board).verdict == "cannot tell");
}

TEST_CASE("doctor: says when programs would choose another GPU than the best") {
    Board board(Layout::ports);
    board.host().identity(0x8086, 0x2020, 0x0600);
    board.functions["00:03.0"].bridge(test::Config::root_port, 5);
    board.functions["05:00.0"] = board.gpu();
    CHECK(name_of(*Judged(board).pair.gpu) == "0000:04:00.0");
    CHECK_FALSE(Judged(board).about.contains("gpu"));
    board.gpu().link(1, 1);
    CHECK_THAT(Judged(board).about["gpu"], contains("Set GPUP2P_GPU=0000:05:00.0"));
}

TEST_CASE("doctor: says that a dump of two sockets lacks the NUMA nodes") {
    Board board(Layout::ports);
    board.functions.erase("00:02.0");
    board.functions["02:01.0"].bridge(test::Config::root_port, 4);
    CHECK_FALSE(Judged(board).about.contains("numa"));
    board.functions["00:19.3"].identity(0x1022, 0x1443, 0x0600);
    CHECK_THAT(Judged(board).about["numa"], contains("no NUMA node lines"));
}

TEST_CASE("doctor: with very many cards and GPUs, each card gets its nearest") {
    std::string dump;
    for (unsigned domain = 0; domain < 40; ++domain) {
        Board board(Layout::one_switch);
        std::map<std::string, test::Config> moved;
        for (const auto& [address, config] : board.functions)
            moved[std::to_string(1000 + domain) + ":" + address] = config;
        board.functions = moved;
        dump += board.dump();
    }
    const inventory::Machine machine = doctor::read_dump(dump);
    const doctor::Report report = doctor::analyse(machine, "", "");
    REQUIRE(report.pairs.size() == 40);
    for (const doctor::Pair& pair : report.pairs)
        CHECK(pair.peer->address.domain == pair.gpu->address.domain);
}

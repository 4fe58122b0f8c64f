// SPDX-License-Identifier: MIT
// The parts of `gpup2p report` that need no running machine.
#include "board.hpp"
#include "commands/doctor/saved.hpp"
#include "commands/report/collect.hpp"
#include "support/text.hpp"

#include <p2p/error.hpp>

#include <nlohmann/json.hpp>

#include <random>

using test::Board;
using test::contains;

namespace {

/// A machine on which the rules predict a pin that then fails.
doctor::Saved tried_machine() {
    doctor::Saved saved{doctor::read_dump(Board(Board::Layout::one_switch).dump())};
    inventory::System& system = saved.machine.system.emplace();
    system.version = {6, 12};
    system.p2pdma = false;
    system.modules = {{"gpup2p", {true, true}}, {"gpup2p_ttm", {true, true}}};
    system.numa_distance[{0, 1}] = 32;
    inventory::Function& card = saved.machine.functions.at(5);
    card.driver = "xdma";
    card.peer_node = "/dev/gpup2p/0000:03:00.0";
    card.dma_bits = 64;
    card.numa_node = 0;
    inventory::Function& gpu = saved.machine.functions.at(6);
    gpu.driver = "amdgpu";
    gpu.gpu_node = "/dev/dri/renderD128";
    gpu.numa_node = 1;
    saved.record([](auto&, auto&, p2p::Route) -> p2p::Route {
        throw p2p::Error(p2p::Reason::byte_limit, "too much is pinned", "pin less");
    });
    return saved;
}

} // namespace

TEST_CASE("report: a saved machine gives the same findings, trial pins included") {
    const doctor::Saved saved = tried_machine();
    const std::string archive =
        doctor::pack({{"a.txt", "a"}, {doctor::saved_name, to_json(saved)}});
    const doctor::Unpacked unpacked = doctor::unpack(archive, doctor::saved_name);
    REQUIRE(unpacked.is_report);
    doctor::Saved read = doctor::read_saved(unpacked.bytes);
    CHECK(to_json(read.analyse()) == to_json(saved.analyse()));
    CHECK(read.analyse().pairs.front().findings.front().text ==
          "A trial pin failed: too much is pinned.");
    read.trials.clear();
    CHECK(verdict_name(read.analyse().pairs.front().verdict()) == "works but slowly");
}

TEST_CASE("report: a missing version means 1, and a newer one is refused") {
    const doctor::Saved saved = tried_machine();
    auto json = nlohmann::json::parse(to_json(saved));
    CHECK(json["version"] == 1);
    json.erase("version");
    CHECK(to_json(doctor::read_saved(json.dump()).analyse()) == to_json(saved.analyse()));
    CHECK_THROWS_WITH(doctor::read_saved(R"({"version": 2, "machine": "in another form"})"),
                      contains("is of version 2") && contains("upgrade gpup2p") &&
                          !contains("damaged"));
    CHECK_THROWS_WITH(doctor::read_saved(R"({"version": "2"})"), contains("is damaged"));
}

TEST_CASE("report: a saved machine is bounded, and its text is safe to print") {
    auto json = nlohmann::json::parse(to_json(tried_machine()));
    json["peer"] = "\033[2J";
    CHECK(doctor::read_saved(json.dump()).peer == "?[2J");
    json["trials"] = std::vector(doctor::max_functions + 1, json["trials"][0]);
    CHECK_THROWS_WITH(doctor::read_saved(json.dump()), contains("a list is too long"));
    CHECK_THROWS_WITH(doctor::read_saved(std::string(99999, '[') + std::string(99999, ']')),
                      contains("nested too deeply"));
    CHECK_THROWS_WITH(doctor::read_saved(std::string(1'000'000, '[')), contains("too many values"));
}

TEST_CASE("report: a damaged archive is refused with its cause") {
    const std::string json = to_json(tried_machine());
    const std::string archive = doctor::pack({{doctor::saved_name, json}});
    const auto unpack = [](const std::string& bytes) { doctor::unpack(bytes, doctor::saved_name); };
    CHECK_THROWS_WITH(unpack(archive.substr(0, archive.size() / 2)), contains("is damaged"));
    CHECK_THROWS_WITH(unpack(doctor::pack({{"a.txt", "a"}})), contains("has no machine.json"));
    CHECK_THROWS_WITH(unpack(doctor::pack({{"a", std::string(cli::max_input_size + 1, 'a')}})),
                      contains("more than 32 MiB"));
    for (const std::string& text : {std::string("{}"), json.substr(0, 100), std::string(9999, '[')})
        CHECK_THROWS_WITH(doctor::read_saved(text), contains("is damaged"));
}

TEST_CASE("report: no flipped bit changes what an archive unpacks to") {
    const std::string json = to_json(tried_machine());
    const std::string archive = doctor::pack({{doctor::saved_name, json}, {"z.txt", "z"}});
    // The first two bytes say that it is gzip at all.
    for (std::size_t at = 2; at < archive.size(); ++at) {
        std::string damaged = archive;
        damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
        CAPTURE(at);
        try {
            const doctor::Unpacked unpacked = doctor::unpack(damaged, doctor::saved_name);
            REQUIRE((unpacked.bytes == json));
            REQUIRE(at < archive.size() - 8); // the checksum and the length
        } catch (const cli::UsageError& error) {
            REQUIRE_THAT(error.what(), contains("is damaged"));
        }
    }
}

TEST_CASE("report: a bare machine.json is read, and a zip archive is named") {
    CHECK(doctor::unpack(to_json(tried_machine()), doctor::saved_name).is_report);
    CHECK_THROWS_WITH(doctor::unpack("PK\3\4", doctor::saved_name), contains("unzip it"));
}

TEST_CASE("report: any numbers and empty texts in a saved machine give an answer or a refusal") {
    const std::string json = to_json(tried_machine());
    std::mt19937 random(9);
    int judged = 0;
    for (int round = 0; round < 300; ++round) {
        std::string changed = json;
        for (int change = 0; change < 4; ++change) {
            const std::size_t at = changed.find("\": ", random() % (changed.size() * 9 / 10)) + 3;
            if (std::isdigit(changed[at]) != 0)
                changed[at] = static_cast<char>('1' + random() % 9);
            else if (changed[at] == '"')
                changed.erase(at + 1, changed.find('"', at + 1) - at - 1);
        }
        try {
            judged += to_text(doctor::read_saved(changed).analyse(), false).empty() ? 0 : 1;
        } catch (const cli::UsageError&) { // NOLINT(bugprone-empty-catch): rejection is allowed
        }
    }
    CHECK(judged > 150);
}

TEST_CASE("report: names, serial numbers and UUIDs are removed from text") {
    const report::Redactor redact({"gpu", "Build-Host7", "", "SN12345678"});
    CHECK(redact("gpup2p on gpu, a GPU") == "gpup2p on [removed], a [removed]");
    CHECK(redact("xbuild-host7x sn12345678") == "x[removed]x [removed]");
    CHECK(redact("0F1E2D3C-aaaa-bbbb-cccc-0123456789ab 52:54:00:12:34:56 /home/me/lib 10.1.2.3") ==
          "[removed] [removed] [removed]/lib [removed]");
    CHECK(report::Redactor({"/", "/users/al", "/al"})("/users/al/a /x/al/b /alsa/c al") ==
          "[removed]/a /x[removed]/b /alsa/c al");
    const std::string kept = "0000:03:00.0 fault addr 0xffe00000 Linux 6.12.1";
    CHECK(redact(kept) == kept);
    CHECK(redact.command_line("root=LABEL=mine ro iommu=pt note=\"a b\" word amdgpu.dpm=0\n") ==
          "root=[removed] ro iommu=pt note=[removed] [removed] amdgpu.dpm=0");
}

TEST_CASE("report: its dump keeps what doctor reads, and no other register") {
    Board board(Board::Layout::one_switch);
    board.functions["02:00.0"].acs_redirect();
    // A serial number, a vendor's capability, and a register that is in no capability.
    board.card().set(0x180, 0x1c010003).set(0x184, 0xa5a5a5a5).set(0x188, 0xa5a5a5a5);
    board.card().set(0x1c0, 0x0001000b).set(0x1c8, 0xa5a5a5a5).set(0xe0, 0xa5a5a5a5);
    const inventory::Machine machine = doctor::read_dump(board.dump());
    std::string dump;
    for (const inventory::Function& function : machine.functions)
        dump += report::dump_of(function, board.functions.at(name_of(function).substr(5)).bytes);
    CHECK_THAT(dump, !contains(" a5"));
    const inventory::Machine again = doctor::read_dump(dump);
    CHECK(to_json(doctor::analyse(again, "", "")) == to_json(doctor::analyse(machine, "", "")));
}

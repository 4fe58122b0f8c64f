// SPDX-License-Identifier: MIT
// Crosses each way in which a program can end with each kind of card. While the card streams, the
// program ends, and the next owner of its memory checks that nothing changes there.
//
// A program prints "start MARKER SLOT..." to start the card, "streaming" after three frames, and
// "stop" to halt the card. After "stop" or "released", it waits for an empty line.
#include "cards.hpp"
#include "program.hpp"
#include "support/catch.hpp"

#include <algorithm>
#include <sstream>

using namespace p2p;
using namespace test;

namespace {

/// Who is expected to stop the card.
enum class Stopper {
    program,
    gpup2p,
    /// Nobody: the program releases its memory while the card runs, and gpup2p keeps that.
    nobody,
};

struct Ending {
    std::string command;
    Stopper stopper;
    int signal = 0; ///< is sent to the program once it is streaming
};

std::vector<Ending> endings() {
    std::vector<Ending> table;
    const auto add = [&](const std::string& program, std::initializer_list<const char*> ways) {
        for (const char* way : ways) {
            const std::string command = "build/tests/" + program + " " + way;
            table.push_back({command + " works", Stopper::program});
            table.push_back({command + " fails", Stopper::gpup2p});
            table.push_back({command + " none", Stopper::nobody});
        }
    };
    add("ending_cpp ring", {"return", "exception", "timeout", "frame", "fork", "daemon", "cancel"});
    add("ending_cpp pins", {"return", "exception", "timeout"});
    add("ending_c ring", {"close", "cancel"});
    add("ending_c pins", {"close"});
    for (const char* command :
         {"ending_cpp ring exit works", "ending_cpp ring exec works", "ending_c ring abort none",
          "ending_c pins abort none", "ending_opencl exit"})
        table.push_back({std::string("build/tests/") + command, Stopper::gpup2p});

    table.push_back({"build/tests/ending_opencl stop", Stopper::program});
    table.push_back({"build/tests/ending_opencl release", Stopper::nobody});
    table.push_back(
        {"GPUP2P_STOP_ON_RELEASE=1 build/tests/ending_opencl release", Stopper::gpup2p});

    const std::string pin = "gpup2p pin --size 64K --watch";
    const auto pin_running = [&](const std::string& last) {
        return pin + " -- sh -c 'read line; " + last + "'";
    };
    table.push_back({pin_running("echo stop; read line"), Stopper::program});
    for (const char* last : {"exit 0", "exit 3", "sh -c \"kill -SEGV \\$\\$\"; exit"})
        table.push_back({pin_running(last), Stopper::nobody});
    table.push_back({pin_running("kill -9 $$"), Stopper::gpup2p});
    table.push_back({pin_running("exec sleep 60"), Stopper::gpup2p, SIGTERM});

    for (const int signal :
         {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGUSR1, SIGSEGV, SIGPIPE, SIGALRM, SIGTERM}) {
        table.push_back({"build/tests/ending_cpp ring signal works", Stopper::gpup2p, signal});
        // `gpup2p pin` ends normally on the signals that ask it to.
        const bool asks = signal == SIGHUP || signal == SIGINT || signal == SIGQUIT ||
                          signal == SIGPIPE || signal == SIGTERM;
        table.push_back({pin, asks ? Stopper::nobody : Stopper::gpup2p, signal});
    }
    return table;
}

/// Runs the program to its end, and does to the card what it asks for.
void run(const Ending& ending, StreamingCard& card, const Peer& peer) {
    const Program program("GPUP2P_PEER=" + card.name() + " " + ending.command + " 2>&1");
    std::string transcript;
    std::vector<BusAddress> addresses;
    int changes = 0;
    bool streamed = false;
    for (std::string line; !(line = program.read_line()).empty(); transcript += line) {
        std::istringstream words(line);
        std::string word;
        words >> word;
        // `gpup2p pin` prints the surface, then the marker, and then each change of the marker.
        const bool change = line.starts_with("marker = ");
        for (std::uint64_t value = 0; (word == "start" || word == "surface" || word == "marker") &&
                                      words >> std::hex >> value;) {
            addresses.insert(word == "start" ? addresses.end() : addresses.begin(), {value});
            if (word != "start")
                break;
        }
        if (word == "start" || (word == "marker" && !change))
            card.start(addresses.at(0), {addresses.begin() + 1, addresses.end()});
        if (change && ++changes == 3)
            program.answer();
        if (word == "streaming" || (change && changes == 3)) {
            streamed = true;
            program.send(ending.signal);
        }
        if (word == "stop")
            card.halt();
        if (word == "released")
            REQUIRE(eventually([&] { return peer.pins().empty(); }));
        if (word == "stop" || word == "released")
            program.answer();
    }
    INFO(transcript);
    REQUIRE(streamed);
}

/// Allocates again what the program had, and more. Returns whether the card wrote to any of it.
bool harms_next_owner(StreamingCard& card, const Peer& peer) {
    // A stopped card accepts no pins, so the next owner then uses the other one.
    const Peer owner = Peer::open(peer.info().stopped ? env("LAB_CARD") : card.name());
    const Gpu gpu = Gpu::find(env("LAB_GPU"));
    std::vector<Pin> pins;
    std::vector<Marker> markers;
    for (int n = 0; n < 5; ++n) {
        std::ranges::fill(pins.emplace_back(Pin::vram(owner, gpu, 64_KiB)).map(), std::byte{0x11});
        markers.push_back(Marker::vram(owner, gpu));
    }
    std::vector<std::reference_wrapper<const Pin>> all(pins.begin(), pins.end());
    for (const Marker& marker : markers)
        all.emplace_back(marker.pin());
    const StopGuard unused(all, [] {}); // so that only the programs' memory is kept
    card.let_it_write();
    card.halt();
    const Bytes untouched = filled(64_KiB, 0x11);
    return std::ranges::any_of(
               pins, [&](auto& pin) { return compare(pin.map(), untouched) != "same"; }) ||
           std::ranges::any_of(markers, [](auto& marker) { return marker.word() != 0; });
}

void check_endings(StreamingCard& card) {
    const Peer peer = Peer::open(card.name());
    for (const Ending& ending : endings()) {
        CAPTURE(ending.command, ending.signal);
        const std::uint64_t stops = peer.status().stops;
        run(ending, card, peer);
        REQUIRE(eventually([&] { return peer.pins().empty(); }));

        CHECK_FALSE(harms_next_owner(card, peer));
        CHECK((peer.status().stops != stops) == (ending.stopper == Stopper::gpup2p));
        peer.restart();
        // The card may have written to this long after its release, which must not count later.
        if (ending.stopper == Stopper::nobody) {
            free_kept(card.name());
            peer.restart();
        }
    }
    std::printf("# %zu endings\n", endings().size());
}

} // namespace

TEST_CASE("however a program ends, a driver's card harms no next owner", "[driver]") {
    DriversCard card;
    check_endings(card);
}

TEST_CASE("however a program ends, a stub card harms no next owner", "[stub]") {
    StubCard card;
    check_endings(card);
}

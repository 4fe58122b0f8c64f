// SPDX-License-Identifier: MIT
// gpup2p pin: pins a buffer and a marker, prints their bus addresses, and keeps them pinned until a
// command exits or a signal arrives.
#include "support/describe.hpp"
#include "support/dump_file.hpp"
#include "support/hold.hpp"
#include "support/memory_options.hpp"

#include <p2p/stop.hpp>
#include <p2p/wait.hpp>

#include <iomanip>
#include <utility>

namespace {

void print_text(const p2p::PeerInfo& peer, const p2p::Pin& surface, const p2p::Marker& marker) {
    const p2p::PinInfo& info = surface.info();
    std::cout << "peer       " << cli::describe(peer) << '\n'
              << "surface    " << cli::describe({info.segments[0].address, info.size}) << '\n'
              << "marker     " << to_string(marker.address()) << '\n'
              << "segments   " << info.segments.size() << '\n';
    for (const p2p::Segment& segment : info.segments)
        std::cout << "           " << cli::describe(segment) << '\n';
    if (info.gpu)
        std::cout << "route      " << to_string(info.route) << ", path "
                  << (info.trusted_path ? "trusted" : "unverified") << '\n';
    std::cout << "placement  " << cli::describe_placement(info) << std::endl;
}

struct PinCommand final : cli::Command {
    std::string size;
    cli::MemoryOptions memory;
    bool scatter = false;
    bool watch = false;
    std::string dump_path;
    std::vector<std::string> command;

    void declare(cli::Options& options) override {
        options.text("--size", size, "The size of the buffer, such as 64M", true);
        memory.declare(options);
        options.flag("--scatter", scatter, "Accept a buffer that is not contiguous on the bus");
        options.flag("--watch", watch, "Print each change of the marker's value");
        options.path("--dump", dump_path, "Save the buffer to this file before releasing it");
        options.list("COMMAND", command,
                     "A command to run, after --, with the addresses in GPUP2P_SURFACE and "
                     "GPUP2P_MARKER; the pins are released when it exits");
    }

    void announce(const p2p::Peer& peer, const p2p::Pin& surface, const p2p::Marker& marker) const {
        const p2p::PinInfo& info = surface.info();
        if (json)
            cli::print({{"peer", peer.name()},
                        {"surface", cli::to_json(info)},
                        {"marker", cli::to_json(marker.pin().info())}});
        else
            print_text(peer.info(), surface, marker);
        cli::check_output();
        if (command.empty() && !json)
            std::cerr << "Holding. Stop the card, then press Ctrl-C to release.\n";
    }

    void show_change(std::uint32_t word, std::chrono::duration<double> since) const {
        if (json)
            cli::print({{"marker", word}, {"seconds", since.count()}});
        else
            std::cout << "marker = " << word << " (0x" << std::hex << word << std::dec << ") at "
                      << std::fixed << std::setprecision(3) << since.count() << " s" << std::endl;
    }

    int run() override {
        const std::uint64_t bytes = cli::parse_buffer_size(size);
        memory.check();
        std::optional<cli::DumpFile> dump;
        if (!dump_path.empty())
            dump.emplace(dump_path);

        cli::Hold hold;
        const auto peer = memory.open();
        std::optional<p2p::Pin> surface;
        std::optional<p2p::Marker> marker;
        hold.interruptibly([&] {
            surface = memory.pin(peer, bytes, !scatter);
            marker = memory.marker(peer);
        });
        return serve(hold, peer, *surface, *marker, dump);
    }

    /// Publishes the addresses, and waits for the command or a signal.
    int serve(cli::Hold& hold, const p2p::Peer& peer, const p2p::Pin& surface,
              const p2p::Marker& marker, std::optional<cli::DumpFile>& dump) const {
        marker.depend_on(surface);
        announce(peer, surface, marker);
        const p2p::PinInfo& info = surface.info();
        hold.start(command, cli::buffer_variables(peer, info.segments, info.size, marker), false);

        const auto start = std::chrono::steady_clock::now();
        std::uint32_t shown = 0;
        for (;;) {
            const std::stop_token news = hold.news.listen();
            const bool is_over = command.empty() ? hold.interrupted() : hold.outcome().has_value();
            const std::uint32_t word = marker.word();
            if (std::exchange(shown, word) != word && watch)
                show_change(word, std::chrono::steady_clock::now() - start);
            if (is_over)
                break;
            const p2p::MarkerGoal change = {.marker = &marker, .changed_from = word};
            static_cast<void>(
                p2p::wait_any({&change, 1}, p2p::forever, {p2p::WaitPolicy::interrupt, news}));
        }
        surface.check();
        const auto outcome = hold.outcome().value_or(p2p::detail::Exit{});
        if (outcome.killed && peer.info().kind != p2p::PeerKind::software) {
            std::cerr << "gpup2p: the command was killed, so the card is stopped\n";
            // A guard whose function fails stops the card, and leaves the buffer for the dump.
            const p2p::StopGuard failing({surface, marker.pin()}, [] { return false; });
        }
        if (dump)
            dump->save(surface.map());
        return outcome.status;
    }
};

const cli::Register<PinCommand> pin(30, "pin",
                                    "Pin a buffer and a marker, and print their bus addresses");

} // namespace

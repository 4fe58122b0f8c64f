// SPDX-License-Identifier: MIT
// gpup2p pin: pins a buffer and a marker, prints their bus addresses, and keeps them pinned until a
// command exits or a signal arrives.
#include "card_activity.hpp"
#include "command.hpp"
#include "describe.hpp"
#include "dump_file.hpp"
#include "gpu_drivers.hpp"
#include "gpu_option.hpp"
#include "hold.hpp"
#include "routes.hpp"

#include <p2p/marker.hpp>
#include <p2p/stop.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <iomanip>
#include <utility>

namespace {

using p2p::Caching;

constexpr std::array cachings = {Caching::cached, Caching::write_combined, Caching::uncached};

template <typename Values>
std::vector<std::string> names_of(const Values& values) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const auto value : values)
        names.emplace_back(to_string(value));
    return names;
}

/// The parser has already checked that `name` is among them.
template <typename Values>
auto named(const Values& values, const std::string& name) {
    return *std::find_if(values.begin(), values.end(),
                         [&](auto value) { return to_string(value) == name; });
}

std::vector<std::string> route_names() {
    std::vector<std::string> names;
    names.reserve(p2p::detail::route_choices.size());
    for (const auto& choice : p2p::detail::route_choices)
        names.emplace_back(choice.name);
    return names;
}

struct Target {
    p2p::Pin surface;
    p2p::Marker marker;
};

void print_text(const p2p::PeerInfo& peer, const Target& target) {
    const p2p::PinInfo& info = target.surface.info();
    std::cout << "peer       " << cli::describe(peer) << '\n'
              << "surface    " << cli::describe({info.segments[0].address, info.size}) << '\n'
              << "marker     " << to_string(target.marker.address()) << '\n'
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
    std::string peer_name;
    std::string gpu_name;
    std::string route = "auto";
    std::string host;
    bool scatter = false;
    bool watch = false;
    std::string dump_path;
    std::vector<std::string> command;

    void declare(cli::Options& options) override {
        options.text("--size", size, "The size of the buffer, such as 64M", true);
        options.text("--peer", peer_name,
                     "The card (default: GPUP2P_PEER, or the only enabled card)");
        options.text("--gpu", gpu_name,
                     "The GPU (default: GPUP2P_GPU, or the one nearest to the card)");
        options.choice("--route", route, "The pinning backend to use", route_names());
        options.choice("--host", host, "Use host memory with this caching mode instead of VRAM",
                       names_of(cachings));
        options.flag("--scatter", scatter, "Accept a buffer that is not contiguous on the bus");
        options.flag("--watch", watch, "Print each change of the marker's value");
        options.path("--dump", dump_path, "Save the buffer to this file before releasing it");
        options.list("COMMAND", command,
                     "A command to run, after --, with the addresses in GPUP2P_SURFACE and "
                     "GPUP2P_MARKER; the pins are released when it exits");
    }

    [[nodiscard]] Target make_target(const p2p::Peer& peer, std::uint64_t bytes) const {
        const p2p::PinOptions options = {.contiguous = !scatter,
                                         .route = p2p::detail::find_route(route)->route};
        // Each Pin is stored in a variable before its Marker is created, because g++ 12 leaks the
        // members of an aggregate whose initialiser throws.
        if (!host.empty()) {
            auto surface = p2p::Pin::host(peer, bytes, named(cachings, host), options);
            auto marker = p2p::Marker::host(peer);
            return {std::move(surface), std::move(marker)};
        }
        const auto gpu = cli::chosen_gpu(peer, gpu_name);
        auto surface = p2p::Pin::vram(peer, gpu, bytes, options);
        auto marker = p2p::Marker::vram(peer, gpu, 0, options.route);
        // If the driver does not clear new buffers, this one may contain a previous owner's data.
        if (!p2p::detail::gpu_driver(gpu.driver).clears_buffers)
            std::memset(surface.map().data(), 0, bytes);
        return {std::move(surface), std::move(marker)};
    }

    void announce(const p2p::Peer& peer, const Target& target) const {
        const p2p::PinInfo& info = target.surface.info();
        if (json)
            cli::print({{"peer", peer.name()},
                        {"surface", cli::to_json(info)},
                        {"marker", cli::to_json(target.marker.pin().info())}});
        else
            print_text(peer.info(), target);
        cli::check_output();
        if (command.empty() && !json)
            std::cerr << "Holding. Stop the card, then press Ctrl-C to release.\n";

        std::string segments;
        for (const p2p::Segment& segment : info.segments)
            segments += (segments.empty() ? "" : " ") + to_string(segment.address) + ":" +
                        std::to_string(segment.size);
        setenv("GPUP2P_SEGMENTS", segments.c_str(), 1);
        setenv("GPUP2P_MARKER", to_string(target.marker.address()).c_str(), 1);
        // Leave GPUP2P_SURFACE unset for a scattered buffer, so that a command that ignores
        // GPUP2P_SEGMENTS cannot mistake the first segment for the whole buffer.
        if (info.segments.size() == 1)
            setenv("GPUP2P_SURFACE", to_string(info.segments[0].address).c_str(), 1);
        else
            unsetenv("GPUP2P_SURFACE");
    }

    void show_change(std::uint32_t word, std::chrono::duration<double> since) const {
        if (json)
            cli::print({{"marker", word}, {"seconds", since.count()}});
        else
            std::cout << "marker = " << word << " (0x" << std::hex << word << std::dec << ") at "
                      << std::fixed << std::setprecision(3) << since.count() << " s" << std::endl;
    }

    int run() override {
        const std::uint64_t bytes = cli::parse_size(size, "--size");
        if (bytes == 0)
            throw cli::UsageError("--size is 0: ask for at least one byte");
        if (!host.empty() && (!gpu_name.empty() || route != "auto"))
            throw cli::UsageError("--host uses no GPU: leave out --gpu and --route");
        std::optional<cli::DumpFile> dump;
        if (!dump_path.empty())
            dump.emplace(dump_path);

        cli::Hold hold;
        const auto peer = p2p::Peer::open(peer_name);
        std::optional<Target> target;
        hold.interruptibly([&] { target = make_target(peer, bytes); });
        return serve(hold, peer, *target, dump);
    }

    /// Publishes the addresses, waits, and then makes sure that the card has stopped using them.
    int serve(cli::Hold& hold, const p2p::Peer& peer, const Target& target,
              std::optional<cli::DumpFile>& dump) const {
        p2p::detail::CardActivity activity;
        cli::Hold::Outcome outcome;
        const p2p::StopGuard guard({target.surface, target.marker.pin()}, [&] {
            if (peer.info().kind == p2p::PeerKind::software)
                return true;
            if (!outcome.killed &&
                !activity.continues(target.marker, std::array{target.surface.map()}))
                return true;
            std::cerr << "gpup2p: "
                      << (outcome.killed ? "the command was killed" : "the writes did not end")
                      << ", so the card is stopped\n";
            return false;
        });
        announce(peer, target);

        const auto start = std::chrono::steady_clock::now();
        std::uint32_t shown = 0;
        std::uint64_t changes = 0;
        outcome = hold.run(command, watch, [&] {
            const std::uint32_t word = target.marker.word();
            const auto now = std::chrono::steady_clock::now();
            target.surface.check();
            if (std::exchange(shown, word) == word)
                return;
            activity.note(++changes, now);
            if (watch)
                show_change(word, now - start);
        });
        // Stopping the card leaves the buffer as it is, whereas watching it overwrites some bytes.
        if (outcome.killed)
            static_cast<void>(guard.stop());
        if (dump)
            dump->save(target.surface.map());
        return outcome.status;
    }
};

const cli::Register<PinCommand> pin(30, "pin",
                                    "Pin a buffer and a marker, and print their bus addresses");

} // namespace

// SPDX-License-Identifier: MIT
// Random machines, for which the generator knows which links are real.
#include "board.hpp"

#include <random>

using test::Config;

namespace {

struct RandomMachine {
    explicit RandomMachine(unsigned seed) : random(seed) {
        board.functions.clear();
        board.host().identity(0x8086, 0x2020, 0x0600);
        const bool shared = one_in(3);
        unsigned card_bus = port(0, 1, Config::root_port, 0x8086, 0x2030);
        unsigned gpu_bus = 0;
        if (shared) {
            const double before = slowest;
            const unsigned inside = upstream(card_bus, 0x10b5, 0x8747);
            const bool redirect = one_in(2);
            slowest = redirect ? slowest : before;
            card_bus = port(inside, 0, Config::downstream, 0x10b5, 0x8747);
            if (redirect)
                at(inside, 0).acs_redirect();
            gpu_bus = port(inside, 1, Config::downstream, 0x10b5, 0x8747);
        } else {
            gpu_bus = port(0, 2, Config::root_port, 0x8086, 0x2031);
        }
        add_card(descend(card_bus));
        add_gpu(descend(gpu_bus));
    }

    bool one_in(unsigned count) { return random() % count == 0; }

    Config& at(unsigned bus, unsigned device, unsigned function = 0) {
        return board.functions[to_string(
            p2p::PciAddress{0, std::uint8_t(bus), std::uint8_t(device), std::uint8_t(function)})];
    }

    /// Returns the bus behind the new port.
    unsigned port(unsigned bus, unsigned device, unsigned type, unsigned vendor, unsigned id) {
        ports[++last_bus] = &at(bus, device);
        ports[last_bus]->bridge(type, last_bus).identity(vendor, id, 0x0604).best_link(5, 16);
        return last_bus;
    }

    /// Gives the function on `bus` and the port above it the same random link.
    void wire(unsigned bus, bool real = true) {
        const auto generation = static_cast<unsigned>(1 + random() % 5);
        const unsigned width = 1U << random() % 5;
        at(bus, 0).link(generation, width).best_link(5, 16);
        ports.at(bus)->link(generation, width);
        const double lane = std::array{0.25, 0.5, 0.9847, 1.9693, 3.9385}.at(generation - 1);
        if (real)
            slowest = std::min(slowest, lane * width * 256 / 280);
    }

    unsigned upstream(unsigned bus, unsigned vendor, unsigned id, bool real = true) {
        const unsigned inside = port(bus, 0, Config::upstream, vendor, id);
        wire(bus, real);
        return inside;
    }

    /// Adds some switches and perhaps an enclosure, and returns the bus of the slot behind them.
    unsigned descend(unsigned bus) {
        while (one_in(3))
            bus = port(upstream(bus, 0x10b5, 0x8747), 8, Config::downstream, 0x10b5, 0x8747);
        if (one_in(5)) {
            bus = port(upstream(bus, 0x8086, 0x5780), 1, Config::downstream, 0x8086, 0x5780);
            bus = port(upstream(bus, 0x8086, 0x5786, false), 1, Config::downstream, 0x8086, 0x5786);
            slowest = std::min(slowest, 2.5);
            tunnelled = true;
        }
        return bus;
    }

    void add_card(unsigned bus) {
        at(bus, 0).identity(0x10ee, 0x9038, 0x0580).express(Config::endpoint);
        wire(bus);
        const unsigned function = one_in(3) ? 4 : 0;
        if (function != 0)
            at(bus, 0, 4).identity(0xffff, 0xffff, 0x0580).express(Config::endpoint).link(0, 0);
        card = to_string(p2p::PciAddress{0, std::uint8_t(bus), 0, std::uint8_t(function)});
    }

    void add_gpu(unsigned bus) {
        const bool has_switch = one_in(2);
        if (has_switch)
            bus = port(upstream(bus, 0x1002, 0x1478), 0, Config::downstream, 0x1002, 0x1479);
        at(bus, 0).identity(0x1002, 0x73bf, 0x0300).express(Config::endpoint).set(0x10, 0xe000000c);
        wire(bus, !has_switch);
    }

    std::mt19937 random;
    test::Board board{test::Board::Layout::ports};
    std::map<unsigned, Config*> ports;
    unsigned last_bus = 0;
    std::string card;
    double slowest = 1000; ///< in GB/s
    bool tunnelled = false;
};

} // namespace

TEST_CASE("doctor: no ceiling exceeds the slowest real link on the path") {
    for (unsigned seed = 0; seed < 150; ++seed) {
        const RandomMachine made(seed);
        const inventory::Machine machine = doctor::read_dump(made.board.dump());
        const std::optional<double> ceiling =
            doctor::analyse(machine, made.card, "").pairs.front().ceiling;
        CAPTURE(seed, made.slowest);
        // Only a tunnel may leave it unknown, and no unreal link may lower it.
        REQUIRE((ceiling || (made.tunnelled && made.slowest == 2.5)));
        REQUIRE(ceiling.value_or(made.slowest) <= made.slowest);
        REQUIRE(ceiling.value_or(made.slowest) > made.slowest * 0.999);
    }
}

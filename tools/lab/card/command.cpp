// SPDX-License-Identifier: MIT
// The labcard command, which controls the lab's capture card from a shell.
#include "labcard.hpp"

#include <cctype>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <sstream>

namespace {

constexpr const char* usage = R"(usage: labcard capture ADDRESS LENGTH [DISK_OFFSET]
       labcard play ADDRESS LENGTH [DISK_OFFSET]
       labcard signal ADDRESS VALUE
       labcard loop ADDRESS LENGTH [MARKER]
       labcard ring [by-driver]
       labcard stop
       labcard status
An ADDRESS is a bus address in a pin, or raw:ADDRESS for one that is not checked.
`ring` streams to the ring in the environment that `gpup2p verify` and `gpup2p capture` set.
/dev/labcard is the card's disk.
)";

std::uint64_t number(const std::string& text) {
    char* end = nullptr;
    errno = 0;
    const std::uint64_t value = std::strtoull(text.c_str(), &end, 0);
    if (std::isdigit(static_cast<unsigned char>(text[0])) == 0 || *end != '\0' || errno != 0)
        throw std::invalid_argument("'" + text + "' is not a number");
    return value;
}

lab::Target target(const std::string& text) {
    if (text.starts_with("raw:"))
        return lab::Target::raw({number(text.substr(4))});
    return p2p::BusAddress{number(text)};
}

std::string variable(const char* name, const char* otherwise = nullptr) {
    const char* value = std::getenv(name);
    if (value == nullptr && otherwise == nullptr)
        throw std::invalid_argument(std::string(name) + " is not set");
    return value != nullptr ? value : otherwise;
}

void stream_to_ring(bool by_driver) {
    const std::string credit = variable("GPUP2P_CREDIT", "");
    lab::Stream stream = {.frame_size = number(variable("GPUP2P_SIZE")),
                          .marker = target(variable("GPUP2P_MARKER")),
                          .credit = credit.empty() ? lab::Target() : target(credit),
                          .start = static_cast<std::uint32_t>(number(variable("GPUP2P_START"))),
                          .frames = number(variable("GPUP2P_FRAMES")),
                          .by_driver = by_driver};
    std::istringstream slots(variable("GPUP2P_SLOTS"));
    for (std::string slot; slots >> slot;)
        stream.slots.push_back(target(slot));
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, nullptr);
    lab::Card card;
    card.start(stream);
    const timespec period = {0, 10'000'000};
    while (card.status().running && sigtimedwait(&endings, nullptr, &period) < 0) {
    }
    card.stop();
    card.finish();
}

void print(const lab::Status& status) {
    std::cout << "running " << status.running << "\nframes " << status.frames << "\nstops "
              << status.stops << "\nstop_reason " << to_string(status.stop_reason) << "\ndisk_size "
              << status.disk_size << "\nwindow " << to_string(status.window.address) << '\n';
}

bool run(const std::string& verb, const std::vector<std::string>& args) {
    const bool ranged = args.size() == 2 || args.size() == 3;
    const bool third = args.size() == 3;
    if (verb == "capture" && ranged) {
        lab::Card().capture(target(args[0]), number(args[1]), third ? number(args[2]) : 0);
    } else if (verb == "play" && ranged) {
        lab::Card().play(target(args[0]), number(args[1]), third ? number(args[2]) : 0);
    } else if (verb == "signal" && args.size() == 2) {
        if (number(args[1]) > UINT32_MAX)
            throw std::invalid_argument("a marker has 32 bits");
        lab::Card().signal(target(args[0]), static_cast<std::uint32_t>(number(args[1])));
    } else if (verb == "loop" && ranged) {
        lab::Card card;
        card.start({.slots = {target(args[0])},
                    .frame_size = number(args[1]),
                    .marker = third ? target(args[2]) : lab::Target()});
        card.detach();
    } else if (verb == "ring" && (args.empty() || (args.size() == 1 && args[0] == "by-driver"))) {
        stream_to_ring(!args.empty());
    } else if (verb == "stop" && args.empty()) {
        lab::Card().stop();
    } else if (verb == "status" && args.empty()) {
        print(lab::Card().status());
    } else {
        return false;
    }
    return true;
}

} // namespace

int main(int argc, char** argv) {
    try {
        if (argc > 1 && run(argv[1], {argv + 2, argv + argc}))
            return 0;
        std::cerr << usage;
        return 2;
    } catch (const std::exception& error) {
        std::cerr << "labcard: " << error.what() << '\n';
        return 1;
    }
}

// SPDX-License-Identifier: MIT
// gpup2p enable and gpup2p disable: create and remove a card's device file.
#include "command.hpp"
#include "describe.hpp"

namespace {

constexpr const char* peer_help = "The card, as a PCI address or vendor:device";

p2p::Window parse_window(const std::string& text) {
    const std::size_t second = text.find(':', 2);
    if (text.size() < 2 || text[0] < '0' || text[0] > '5' || text[1] != ':' ||
        second == std::string::npos)
        throw cli::UsageError("--window '" + text + "' is not BAR:OFFSET:SIZE, such as 2:0:64K");
    return {unsigned(text[0] - '0'), cli::parse_size(text.substr(2, second - 2), "the offset"),
            cli::parse_size(text.substr(second + 1), "the window's size")};
}

struct Enable final : cli::Command {
    std::string peer;
    p2p::EnableOptions settings;
    std::vector<std::string> windows;

    void declare(cli::Options& options) override {
        options.text("PEER", peer, peer_help, true);
        options.number("--dma-bits", settings.dma_bits,
                       "DMA address width of a card that has no driver (default 32)", 24, 64);
        options.list("--window", windows,
                     "A range that users may map, as BAR:OFFSET:SIZE; it must not contain DMA "
                     "control registers");
        options.flag("--keep-master", settings.keep_master,
                     "Leave bus mastering on when a program exits without releasing its pins");
    }

    int run() override {
        for (const std::string& window : windows)
            settings.windows.push_back(parse_window(window));
        const auto info = p2p::Peer::open(to_string(p2p::Peer::enable(peer, settings))).info();
        if (json)
            cli::print(cli::to_json(info));
        else
            std::cout << "enabled " << cli::describe(info) << '\n';
        return 0;
    }
};

struct Disable final : cli::Command {
    std::string peer;
    bool force = false;

    void declare(cli::Options& options) override {
        options.text("PEER", peer, peer_help, true);
        options.flag("--force", force, "If the card has pins, stop its DMA and revoke them");
    }

    int run() override {
        const std::string address = to_string(p2p::Peer::disable(peer, force));
        if (json)
            cli::print({{"address", address}});
        else
            std::cout << "disabled " << address << '\n';
        return 0;
    }
};

const cli::Register<Enable> enable(20, "enable", "Enable a card for peer-to-peer DMA (needs root)");
const cli::Register<Disable> disable(21, "disable",
                                     "Disable a card and remove its device file (needs root)");

} // namespace

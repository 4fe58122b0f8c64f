// SPDX-License-Identifier: MIT
// gpup2p peers: prints the peers file in the form in which the script enable-peers takes it.
#include "support/command.hpp"

namespace {

struct Peers final : cli::Command {
    std::string file = "/etc/gpup2p/peers";

    void declare(cli::Options& options) override {
        options.path("FILE", file, "The file to read (default /etc/gpup2p/peers)");
    }

    int run() override {
        const std::string text = cli::plain_text(cli::read_input(file));
        if (json)
            cli::print({{"text", text}});
        else
            std::cout << text;
        return 0;
    }
};

const cli::Register<Peers> registered(24, "peers", "Print the peers file as it is read at boot");

} // namespace

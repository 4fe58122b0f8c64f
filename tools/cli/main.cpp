// SPDX-License-Identifier: MIT
// Parses the command line, runs the subcommand, and converts errors to messages and exit statuses.
#include "support/command.hpp"

#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <unistd.h>

namespace cli {

namespace {

class Parser final : public Options {
public:
    explicit Parser(CLI::App& app) : app_(app) {}

    void flag(const char* name, bool& value, const char* help) override {
        app_.add_flag(name, value, help);
    }

    void text(const char* name, std::string& value, const char* help, bool required) override {
        app_.add_option(name, value, help)->required(required);
    }

    void path(const char* name, std::string& value, const char* help) override {
        app_.add_option(name, value, help)->check([](const std::string& given) {
            return given.empty() ? "the file name is empty" : "";
        });
    }

    void choice(const char* name, std::string& value, const char* help,
                const std::vector<std::string>& choices) override {
        app_.add_option(name, value, help)->check(CLI::IsMember(choices));
    }

    void number(const char* name, unsigned& value, const char* help, unsigned least,
                unsigned most) override {
        app_.add_option(name, value, help)->check(CLI::Range(least, most));
    }

    void list(const char* name, std::vector<std::string>& values, const char* help) override {
        CLI::Option* option = app_.add_option(name, values, help);
        if (option->get_positional())
            trailing = &values;
        else
            option->allow_extra_args(false);
    }

    /// Receives the arguments after "--". They bypass CLI11, which would split and unquote some.
    std::vector<std::string>* trailing = nullptr;

private:
    CLI::App& app_;
};

int fail(bool json, int status, std::string_view reason, const std::string& cause,
         const std::string& cure = {}) {
    if (json)
        print({{"error", {{"reason", reason}, {"cause", cause}, {"cure", cure}}}});
    std::cerr << "gpup2p: " << printable(cause) << (cure.empty() ? "" : ": ") << cure << '\n';
    return status;
}

int execute(Command& command) {
    try {
        const int status = command.run();
        check_output();
        return status;
    } catch (const p2p::Error& error) {
        return fail(command.json, error.reason() == p2p::Reason::bad_argument ? 2 : 1,
                    to_string(error.reason()), std::string(error.cause()),
                    std::string(error.cure()));
    } catch (const UsageError& error) {
        return fail(command.json, 2, "bad_argument", error.what());
    } catch (const std::exception& error) {
        return fail(command.json, 1, "system_error", error.what());
    }
}

int run(const std::vector<std::string>& words) {
    CLI::App app("Lets a PCIe card write straight into a GPU's VRAM.", "gpup2p");
    app.set_version_flag("--version", "gpup2p " GPUP2P_VERSION);
    app.require_subcommand(0, 1);
    bool json = false;
    app.add_flag("--json", json, "Print JSON");

    std::map<const CLI::App*, std::pair<Command*, std::vector<std::string>*>> by_app;
    for (const auto& [rank, entry] : p2p::detail::immortal<Commands>()) {
        CLI::App* subcommand = app.add_subcommand(entry.name, entry.summary);
        Parser parser(*subcommand);
        entry.command->declare(parser);
        subcommand->add_flag("--json", json, "Print JSON");
        by_app[subcommand] = {entry.command, parser.trailing};
    }

    const auto dashes = std::find(words.begin(), words.end(), "--");
    try {
        app.parse(std::vector<std::string>(std::make_reverse_iterator(dashes), words.rend()));
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        json = std::find(words.begin(), dashes, "--json") != dashes;
        return fail(json, 2, "bad_argument", error.what(), "see --help");
    }
    if (app.get_subcommands().empty()) {
        std::cerr << app.help();
        return 2;
    }

    const auto [command, trailing] = by_app.at(app.get_subcommands().front());
    if (dashes != words.end()) {
        if (trailing == nullptr || dashes + 1 == words.end())
            return fail(json, 2, "bad_argument",
                        trailing != nullptr ? "no command follows --" : "nothing may follow --",
                        "see --help");
        trailing->insert(trailing->end(), dashes + 1, words.end());
    }
    command->json = json;
    return execute(*command);
}

} // namespace

} // namespace cli

int main(int argc, char** argv) {
    // Otherwise the next file to be opened would receive the output for a closed stream.
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(stream, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) != stream)
            return 1;
    }
    return cli::run({argv + 1, argv + argc});
}

// SPDX-License-Identifier: MIT
// The interface through which each source file adds its subcommand. It hides CLI11, which is slow
// to compile and is therefore included only by main.cpp.
#pragma once

#include "json.hpp"
#include "text.hpp"

#include <p2p/internal/device_files.hpp>
#include <p2p/internal/lifetime.hpp>

#include <map>

namespace cli {

/// Declares options. A `name` such as "--peer" is an option; one such as "PEER" is positional.
class Options {
public:
    virtual ~Options() = default;

    virtual void flag(const char* name, bool& value, const char* help) = 0;
    virtual void text(const char* name, std::string& value, const char* help,
                      bool required = false) = 0;
    /// Declares an option whose value is a file name, and must not be empty.
    virtual void path(const char* name, std::string& value, const char* help) = 0;
    virtual void choice(const char* name, std::string& value, const char* help,
                        const std::vector<std::string>& choices) = 0;
    virtual void number(const char* name, unsigned& value, const char* help, unsigned least,
                        unsigned most) = 0;
    /// Declares a repeatable option. If `name` is positional, it receives the arguments after "--".
    virtual void list(const char* name, std::vector<std::string>& values, const char* help) = 0;

    void gpu(std::string& name) {
        text("--gpu", name, "The GPU (default: GPUP2P_GPU, or the one nearest to the card)");
    }
};

/// A subcommand. Its members hold the parsed options when run() is called.
class Command {
public:
    virtual ~Command() = default;

    virtual void declare(Options& options) = 0;
    /// Returns the exit status.
    virtual int run() = 0;

    /// Prints `value` with --json, and otherwise `line`. Returns the exit status for success.
    [[nodiscard]] int succeed(const Json& value, const std::string& line) const {
        json ? print(value) : void(std::cout << line << '\n');
        return 0;
    }

    /// Set by --json, which every command accepts.
    bool json = false;
};

using p2p::detail::promise_no_dma;

struct Listing {
    const char* name;
    const char* summary;
    Command* command;
};

/// The subcommands, by the rank at which --help lists them.
using Commands = std::multimap<int, Listing>;

/// Registers a subcommand. Define one at namespace scope.
template <typename Type>
struct Register {
    Register(int rank, const char* name, const char* summary) {
        static Type command;
        p2p::detail::immortal<Commands>().emplace(rank, Listing{name, summary, &command});
    }
};

} // namespace cli

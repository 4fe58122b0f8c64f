// SPDX-License-Identifier: MIT
// The interface through which each source file adds its subcommand. It hides CLI11, which is slow
// to compile and is therefore included only by main.cpp.
#pragma once

#include "text.hpp"

#include <p2p/internal/no_dma.hpp>

#include <cstdlib>
#include <functional>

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
};

/// A subcommand. Its members hold the parsed options when run() is called.
class Command {
public:
    virtual ~Command() = default;

    virtual void declare(Options& options) = 0;
    /// Returns the exit status.
    virtual int run() = 0;

    /// Set by --json, which every command accepts.
    bool json = false;
};

using p2p::detail::kernel::promise_no_dma;

/// Adds a subcommand. --help lists them in ascending order of `rank`. Use Register to call this.
void add_command(int rank, const char* name, const char* summary, Command& command);

/// Registers a subcommand. Define one at namespace scope, for example:
///
///     const cli::Register<List> list(10, "list", "Show ...");
template <typename Type>
struct Register {
    Register(int rank, const char* name, const char* summary) {
        static Type command;
        add_command(rank, name, summary, command);
    }
};

} // namespace cli

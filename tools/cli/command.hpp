// SPDX-License-Identifier: MIT
// How a file adds a subcommand. CLI11 is slow to compile, so only main.cpp sees it.
#pragma once

#include "text.hpp"

#include <functional>

namespace cli {

/// Declares options. A `name` such as "--peer" is an option; one such as "PEER" is positional.
class Options {
public:
    virtual ~Options() = default;

    virtual void flag(const char* name, bool& value, const char* help) = 0;
    virtual void text(const char* name, std::string& value, const char* help,
                      bool required = false) = 0;
    virtual void choice(const char* name, std::string& value, const char* help,
                        const std::vector<std::string>& choices) = 0;
    virtual void number(const char* name, unsigned& value, const char* help, unsigned least,
                        unsigned most) = 0;
    /// A repeatable option; or, if positional, the words after "--".
    virtual void list(const char* name, std::vector<std::string>& values, const char* help) = 0;
};

/// A subcommand. Its members hold the parsed options when run() is called.
class Command {
public:
    virtual ~Command() = default;

    virtual void declare(Options& options) = 0;
    /// Returns the exit status.
    virtual int run() = 0;

    /// --json, which every command has.
    bool json = false;
};

/// Lists `command` in --help by rising `rank`. Call it through Register.
void add_command(int rank, const char* name, const char* summary, Command& command);

/// At namespace scope: `const cli::Register<List> list(10, "list", "Show ...");`
template <typename Type>
struct Register {
    Register(int rank, const char* name, const char* summary) {
        static Type command;
        add_command(rank, name, summary, command);
    }
};

} // namespace cli

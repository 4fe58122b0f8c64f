// SPDX-License-Identifier: MIT
// How a file adds a subcommand. CLI11 is slow to compile, so only main.cpp sees it.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace cli {

/// Bad input: exit status 2, where any other exception gives 1.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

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

/// "4096", "0x1000", "64K", "64MiB", "1.5G". `option` is for the error.
std::uint64_t parse_size(const std::string& text, const char* option);

/// `text` with nothing that a terminal would act on.
std::string printable(std::string text);

} // namespace cli

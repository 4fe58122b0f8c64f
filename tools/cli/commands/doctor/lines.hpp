// SPDX-License-Identifier: MIT
#pragma once

#include "support/input.hpp"

#include <optional>
#include <sstream>

namespace doctor {

/// Splits pasted output into the lines that lspci wrote to its standard output, in printable ASCII.
class Lines {
public:
    explicit Lines(std::string_view bytes) : text_(cli::plain_text(bytes)) {}

    /// `quote` is what a mail program has put before each line.
    std::optional<std::string> next(std::string_view quote);
    /// The number of the last line that was read, from 1.
    [[nodiscard]] std::size_t number() const { return number_; }

private:
    std::string take();

    std::istringstream text_;
    std::size_t number_ = 0;
};

} // namespace doctor

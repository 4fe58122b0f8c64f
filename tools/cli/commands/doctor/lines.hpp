// SPDX-License-Identifier: MIT
#pragma once

#include <optional>
#include <string>

namespace doctor {

/// Splits pasted output into the lines that lspci wrote to its standard output, in printable ASCII.
class Lines {
public:
    explicit Lines(std::string_view bytes);

    /// Returns the next line, which is valid until the next call. `quote` is what a mail program
    /// has put before each line.
    std::optional<std::string_view> next(std::string_view quote);
    /// The number of the last line that was read, from 1.
    [[nodiscard]] std::size_t number() const { return number_; }

private:
    std::string_view take();

    std::string text_;
    std::size_t start_ = 0;
    std::size_t number_ = 0;
    std::string joined_;
};

} // namespace doctor

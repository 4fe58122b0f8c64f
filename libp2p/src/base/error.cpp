// SPDX-License-Identifier: MIT
#include "base/reasons.hpp"

namespace p2p {

namespace {
constexpr std::string_view separator = ": ";
}

std::string_view to_string(Reason reason) { return detail::describe(reason).name; }

Error::Error(Reason reason, const std::string& cause, const std::string& cure)
    : std::runtime_error(cause + std::string(separator) +
                         (cure.empty() ? detail::describe(reason).cure : cure)),
      reason_(reason), cause_size_(cause.size()) {}

std::string_view Error::cause() const noexcept { return {what(), cause_size_}; }

std::string_view Error::cure() const noexcept { return what() + cause_size_ + separator.size(); }

} // namespace p2p

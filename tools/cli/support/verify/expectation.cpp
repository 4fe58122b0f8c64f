// SPDX-License-Identifier: MIT
#include "diagnosis.hpp"

#include <algorithm>
#include <cstring>
#include <random>

namespace cli::verify {

Expectation::Expectation(const std::string& path, std::string pattern, std::uint64_t frame_size)
    : pattern_(std::move(pattern)), frame_size_(frame_size) {
    if (path.empty())
        return;
    const std::string option = "--expect '" + path + "' ";
    std::error_code error;
    if (!fs::is_regular_file(path, error))
        throw UsageError(option +
                         (error ? "cannot be read: " + error.message() : "is not a regular file"));
    file_size_ = fs::file_size(path);
    file_.open(path, std::ios::binary);
    if (!file_)
        throw UsageError(option + "cannot be read: " + std::strerror(errno));
    if (file_size_ < frame_size)
        throw UsageError(option + "has " + std::to_string(file_size_) + " bytes, but --size is " +
                         std::to_string(frame_size));
}

std::optional<Bytes> Expectation::frame(std::uint64_t number) {
    if (file_size_ != 0) {
        const std::uint64_t at = number % ((file_size_ - 1) / frame_size_ + 1) * frame_size_;
        Bytes bytes(std::min(frame_size_, file_size_ - at));
        file_.seekg(std::streamoff(at));
        if (!file_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
            throw std::runtime_error("the file of --expect can no longer be read");
        return bytes;
    }
    if (pattern_.empty())
        return std::nullopt;

    Bytes bytes(frame_size_);
    if (pattern_ == "counter") {
        for (std::uint64_t at = 0; at < frame_size_; ++at)
            bytes[at] = std::byte((number * 0x9E3779B9U + at / 4) >> (at % 4 * 8));
    } else if (pattern_ == "bytes") {
        for (std::uint64_t at = 0; at < frame_size_; ++at)
            bytes[at] = std::byte(number + at);
    } else if (pattern_ == "random") {
        std::mt19937 random(std::random_device{}());
        std::ranges::generate(bytes, [&] { return std::byte(random()); });
    }
    return bytes;
}

} // namespace cli::verify

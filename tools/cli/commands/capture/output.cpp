// SPDX-License-Identifier: MIT
#include "output.hpp"

#include "support/text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <system_error>

namespace cli::capture {

Output::Output(const std::string& path)
    : name_(path == "-" ? "standard output" : "'" + path + "'") {
    if (path != "-")
        file_.emplace(path);
    else if (::isatty(STDOUT_FILENO) != 0)
        throw UsageError("standard output is a terminal: redirect it, or name a file");
}

Output::~Output() {
    if (fd_ >= 0)
        ::fcntl(fd_, F_SETFL, flags_);
}

bool Output::write(std::span<const std::byte> bytes, Hold& hold) {
    if (fd_ < 0) {
        fd_ = file_ ? file_->begin() : STDOUT_FILENO;
        flags_ = ::fcntl(fd_, F_GETFL);
        ::fcntl(fd_, F_SETFL, flags_ | O_NONBLOCK);
    }
    while (!bytes.empty()) {
        const ssize_t written = ::write(fd_, bytes.data(), bytes.size());
        const int error = errno;
        if (written >= 0) {
            bytes = bytes.subspan(written);
        } else if (error == EAGAIN) {
            pollfd ready = {.fd = fd_, .events = POLLOUT};
            if (::poll(&ready, 1, 500) == 0 && hold.interrupted())
                return false;
        } else if (error == EPIPE) {
            return false;
        } else {
            throw std::system_error(error, std::generic_category(), "cannot write " + name_);
        }
    }
    return true;
}

} // namespace cli::capture

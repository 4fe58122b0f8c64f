// SPDX-License-Identifier: MIT
#include "output.hpp"

#include "support/text.hpp"

#include <fcntl.h>
#include <poll.h>

namespace cli::capture {

using namespace std::chrono_literals;

Output::Output(const std::string& path)
    : name_(path == "-" ? "standard output" : "'" + path + "'") {
    if (path != "-") {
        file_.emplace(path);
        is_regular_ = file_->is_regular();
    } else if (::isatty(STDOUT_FILENO) != 0) {
        throw UsageError("standard output is a terminal: redirect it, or name a file");
    }
}

Output::~Output() {
    if (fd_ >= 0)
        ::fcntl(fd_, F_SETFL, flags_);
}

void Output::fail(int error) const {
    throw std::system_error(error, std::generic_category(), "cannot write " + name_);
}

bool Output::write(std::span<const std::byte> frame, Hold& hold) {
    if (!is_regular_ || frame.size() >= block) {
        flush(hold);
        return send(frame, 1, hold);
    }
    gathered_.insert(gathered_.end(), frame.begin(), frame.end());
    ++gathered_frames_;
    // The frames of a slow stream do not wait for each other.
    if (gathered_.size() >= block || Clock::now() - flushed_ >= 1ms)
        flush(hold);
    return true;
}

void Output::flush(Hold& hold) {
    if (gathered_frames_ == 0)
        return;
    send(gathered_, std::exchange(gathered_frames_, 0), hold);
    gathered_.clear();
    flushed_ = Clock::now();
}

bool Output::send(std::span<const std::byte> data, std::uint64_t count, Hold& hold) {
    if (fd_ < 0) {
        fd_ = file_ ? file_->begin() : STDOUT_FILENO;
        flags_ = ::fcntl(fd_, F_GETFL);
        ::fcntl(fd_, F_SETFL, flags_ | O_NONBLOCK);
    }
    for (std::span rest = data; !rest.empty();) {
        const ssize_t written = ::write(fd_, rest.data(), rest.size());
        const int error = errno;
        if (written >= 0) {
            rest = rest.subspan(written);
        } else if (error == EAGAIN) {
            pollfd ready = {.fd = fd_, .events = POLLOUT};
            if (::poll(&ready, 1, 500) == 0 && hold.interrupted()) {
                is_cut = rest.size() != data.size();
                return false;
            }
        } else if (error == EPIPE) {
            return false;
        } else {
            fail(error);
        }
    }
    frames += count;
    bytes += data.size();
    return true;
}

void Output::take_back(std::size_t size) {
    --frames;
    bytes -= size;
    if (::ftruncate(fd_, off_t(bytes)) != 0)
        fail(errno);
}

} // namespace cli::capture

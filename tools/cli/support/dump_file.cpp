// SPDX-License-Identifier: MIT
#include "dump_file.hpp"

#include <p2p/copy.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

namespace cli {

using p2p::detail::Fd;

std::string new_temporary_file(const std::string& stem, const std::string& suffix) {
    std::string path = std::filesystem::temp_directory_path() / (stem + "-XXXXXX" + suffix);
    if (!Fd(::mkstemps(path.data(), int(suffix.size()))))
        throw std::system_error(errno, std::generic_category(), "cannot write '" + path + "'");
    return path;
}

DumpFile::DumpFile(std::string path)
    : path_(std::move(path)),
      fd_(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666)), remove_(fd_) {
    if (!fd_ && errno == EEXIST)
        fd_ = Fd(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!fd_)
        fail();
}

DumpFile::~DumpFile() {
    if (remove_)
        ::unlink(path_.c_str());
}

void DumpFile::fail() const {
    const int error = errno;
    throw std::system_error(error, std::generic_category(), "cannot write '" + path_ + "'");
}

bool DumpFile::is_regular() const {
    struct stat status = {};
    return ::fstat(fd_.get(), &status) == 0 && S_ISREG(status.st_mode);
}

void DumpFile::truncate() const {
    // ext4 starts to write a truncated file to the disk when it is closed, even if it was empty.
    struct stat status = {};
    const bool is_empty = ::fstat(fd_.get(), &status) == 0 && status.st_size == 0;
    if (!is_empty && is_regular() && ::ftruncate(fd_.get(), 0) != 0)
        fail();
}

int DumpFile::begin() {
    truncate();
    remove_ = false;
    return fd_.get();
}

void DumpFile::save(std::span<const std::byte> mapping) {
    truncate();
    // Copy through a buffer in RAM. Reading VRAM efficiently needs streaming loads, and some file
    // systems cannot pin a VRAM mapping for a write.
    std::vector<std::byte> chunk;
    while (!mapping.empty()) {
        chunk.resize(std::min<std::size_t>(mapping.size(), 1U << 20U));
        p2p::copy_from_mapping(chunk, mapping.first(chunk.size()));
        const ssize_t written = ::write(fd_.get(), chunk.data(), chunk.size());
        if (written < 0)
            fail();
        mapping = mapping.subspan(written);
    }
    remove_ = false;
}

} // namespace cli

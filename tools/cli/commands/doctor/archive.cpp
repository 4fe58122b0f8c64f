// SPDX-License-Identifier: MIT
#include "saved.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <ctime>
#include <memory>

namespace doctor {
namespace {

std::string error_of(archive* handle) {
    const char* text = archive_error_string(handle);
    return text ? text : "it ends early";
}

la_ssize_t append(archive* /*handle*/, void* bytes, const void* data, std::size_t size) {
    static_cast<std::string*>(bytes)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
}

[[noreturn]] void reject(archive* handle) {
    throw cli::UsageError("the archive is damaged (" + error_of(handle) +
                          "): ask for the file again");
}

std::string read_entry(archive* handle) {
    std::string bytes;
    std::array<char, 65536> block{};
    while (const la_ssize_t size = archive_read_data(handle, block.data(), block.size())) {
        if (size < 0)
            reject(handle);
        bytes.append(block.data(), size);
        if (bytes.size() > cli::max_input_size)
            throw cli::UsageError("the file unpacks to more than " +
                                  p2p::format_size(cli::max_input_size) +
                                  ": send only a dump, or the archive of `gpup2p report`");
    }
    return bytes;
}

} // namespace

std::string pack(const Files& files) {
    std::string bytes;
    const std::unique_ptr<archive, decltype(&archive_write_free)> owner(archive_write_new(),
                                                                        archive_write_free);
    archive* handle = owner.get();
    const auto check = [&](la_ssize_t result) {
        if (result < 0)
            throw std::runtime_error("cannot make the archive: " + error_of(handle));
    };
    check(archive_write_add_filter_gzip(handle));
    check(archive_write_set_format_ustar(handle));
    check(archive_write_set_bytes_in_last_block(handle, 1));
    check(archive_write_open(handle, &bytes, nullptr, append, nullptr));
    for (const auto& [name, contents] : files) {
        const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(
            archive_entry_new(), archive_entry_free);
        archive_entry_set_pathname(entry.get(), ("gpup2p-report/" + name).c_str());
        archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
        archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
        archive_entry_set_size(entry.get(), std::ssize(contents));
        check(archive_write_header(handle, entry.get()));
        check(archive_write_data(handle, contents.data(), contents.size()));
    }
    check(archive_write_close(handle));
    return bytes;
}

Unpacked unpack(std::string bytes, const std::string& name) {
    constexpr unsigned max_entries = 64;
    const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                       archive_read_free);
    archive* handle = owner.get();
    archive_read_support_filter_gzip(handle);
    archive_read_support_format_tar(handle);
    archive_read_support_format_raw(handle);
    archive_read_support_format_empty(handle);
    if (archive_read_open_memory(handle, bytes.data(), bytes.size()) != ARCHIVE_OK)
        reject(handle);
    archive_entry* entry = nullptr;
    for (unsigned count = 0; count < max_entries; ++count) {
        const int result = archive_read_next_header(handle, &entry);
        if (result == ARCHIVE_EOF && count == 0)
            return {};
        if (result == ARCHIVE_EOF)
            break;
        if (result < ARCHIVE_WARN)
            reject(handle);
        const bool compressed = archive_filter_code(handle, 0) != ARCHIVE_FILTER_NONE;
        if (archive_format(handle) == ARCHIVE_FORMAT_RAW)
            return {false, compressed ? read_entry(handle) : std::move(bytes)};
        std::string contents = read_entry(handle);
        const char* path = archive_entry_pathname(entry);
        if (path && fs::path(path).filename() == name)
            return {true, std::move(contents)};
    }
    throw cli::UsageError("the archive has no " + name +
                          ": read its notes.txt, or ask for that of `gpup2p report`");
}

} // namespace doctor

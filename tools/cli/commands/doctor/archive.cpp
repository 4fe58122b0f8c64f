// SPDX-License-Identifier: MIT
#include "saved.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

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

[[noreturn]] void reject(const std::string& why) {
    throw cli::UsageError("the archive is damaged (" + why + "): ask for the file again");
}

void check_size(const std::string& unpacked) {
    if (unpacked.size() > cli::max_input_size)
        throw cli::UsageError("the file unpacks to more than " +
                              p2p::format_size(cli::max_input_size) +
                              ": send only a dump, or the archive of `gpup2p report`");
}

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// libarchive's own filter ignores gzip's checksum.
std::string gunzip(std::string bytes) {
    z_stream stream = {};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        throw std::bad_alloc();
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
    stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    std::string plain;
    for (std::array<char, 65536> block{};;) {
        stream.next_out = reinterpret_cast<Bytef*>(block.data());
        stream.avail_out = block.size();
        const int result = inflate(&stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END)
            reject(stream.msg ? stream.msg : "it ends early");
        check_size(plain.append(block.data(), block.size() - stream.avail_out));
        if (result != Z_STREAM_END)
            continue;
        if (!is_gzip(std::string_view(bytes).substr(bytes.size() - stream.avail_in)))
            return plain;
        inflateReset(&stream);
    }
}

std::string read_entry(archive* handle) {
    std::string bytes;
    std::array<char, 65536> block{};
    while (const la_ssize_t size = archive_read_data(handle, block.data(), block.size())) {
        if (size < 0)
            reject(error_of(handle));
        check_size(bytes.append(block.data(), size));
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
    // A web server may compress the archive again.
    for (int layer = 0; layer < 2 && is_gzip(bytes); ++layer)
        bytes = gunzip(std::move(bytes));
    if (bytes.starts_with("PK\3\4"))
        throw cli::UsageError("the file is a zip archive: unzip it, and pass what it contains");
    const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                       archive_read_free);
    archive* handle = owner.get();
    archive_read_support_format_tar(handle);
    archive_read_support_format_raw(handle);
    archive_read_support_format_empty(handle);
    if (archive_read_open_memory(handle, bytes.data(), bytes.size()) != ARCHIVE_OK)
        reject(error_of(handle));
    archive_entry* entry = nullptr;
    for (unsigned count = 0; count < max_entries; ++count) {
        const int result = archive_read_next_header(handle, &entry);
        if (result == ARCHIVE_EOF && count == 0)
            return {};
        if (result == ARCHIVE_EOF)
            break;
        if (result < ARCHIVE_WARN)
            reject(error_of(handle));
        if (archive_format(handle) == ARCHIVE_FORMAT_RAW) {
            const bool is_saved = bytes.starts_with('{') && contains(bytes, "\"machine\"");
            return {is_saved, std::move(bytes)};
        }
        std::string contents = read_entry(handle);
        const char* path = archive_entry_pathname(entry);
        if (path && fs::path(path).filename() == name)
            return {true, std::move(contents)};
    }
    throw cli::UsageError("the archive has no " + name +
                          ": read its notes.txt, or ask for that of `gpup2p report`");
}

} // namespace doctor

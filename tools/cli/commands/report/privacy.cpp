// SPDX-License-Identifier: MIT
#include "collect.hpp"

#include <pci/header.h>

#include <iomanip>
#include <regex>
#include <sstream>

namespace report {
namespace {

const std::string removed = "[removed]";

/// Matches the secret, after a first group that is kept. A short name such as "gpu" matches only as
/// a whole word, and a path only with all of its last name.
std::regex pattern_of(const std::string& secret) {
    const std::string literal = std::regex_replace(secret, std::regex(R"(\W)"), R"(\$&)");
    if (secret.starts_with('/'))
        return std::regex("()" + literal + R"((?![\w-]))");
    return std::regex(secret.size() >= 8 ? "()" + literal : R"((^|\W))" + literal + R"((?!\w))",
                      std::regex::icase);
}

/// Returns how many bytes of a capability to keep, which is at least its header.
std::size_t kept_size(unsigned id, bool extended, std::uint8_t third_byte,
                      std::uint8_t ninth_byte) {
    if (!extended && id == PCI_CAP_ID_EXP)
        return (third_byte & PCI_EXP_FLAGS_VERS) >= 2 ? 0x3c : 0x24;
    if (!extended)
        return id == PCI_CAP_ID_PM || id == PCI_CAP_ID_SSVID ? 8 : 4;
    switch (id) {
    case PCI_EXT_CAP_ID_AER:
        return PCI_ERR_HEADER_LOG;
    case PCI_EXT_CAP_ID_ACS:
        return 8;
    case PCI_EXT_CAP_ID_SRIOV:
        return PCI_IOV_MSAO;
    case PCI_EXT_CAP_ID_REBAR:
        return 4 + 8 * (ninth_byte >> 5U);
    default:
        return 4;
    }
}

std::vector<std::uint8_t> without_identifiers(std::span<const std::uint8_t> config) {
    const auto byte = [&](std::size_t at) -> std::uint8_t {
        return at < config.size() ? config[at] : 0;
    };
    std::vector<std::uint8_t> kept(config.size());
    const auto keep = [&](std::size_t start, std::size_t size) {
        for (std::size_t at = start; at < std::min(start + size, config.size()); ++at)
            kept[at] = config[at];
    };
    keep(0, 0x40);
    if ((byte(PCI_STATUS) & PCI_STATUS_CAP_LIST) == 0)
        return kept;
    // Counting the steps ends a list that loops.
    std::size_t at = byte(PCI_CAPABILITY_LIST) & ~3U;
    for (unsigned steps = 0; at >= 0x40 && steps < 48; ++steps, at = byte(at + 1) & ~3U)
        keep(at, kept_size(byte(at), false, byte(at + 2), 0));
    at = 0x100;
    for (unsigned steps = 0; at >= 0x100 && steps < 960; ++steps) {
        keep(at, kept_size(byte(at) | byte(at + 1) << 8U, true, 0, byte(at + 8)));
        at = (byte(at + 2) >> 4U | byte(at + 3) << 4U) & ~3U;
    }
    return kept;
}

} // namespace

Redactor::Redactor(std::vector<std::string> secrets) : secrets_(std::move(secrets)) {
    std::erase(secrets_, "");
    std::erase(secrets_, "/");
    // A long name may contain a short one.
    std::ranges::sort(secrets_, std::greater(), &std::string::size);
}

std::string Redactor::operator()(std::string text) const {
    static const std::regex identifier("[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|"
                                       "\\b[0-9a-f]{2}([:-][0-9a-f]{2}){5,7}\\b|"
                                       "\\b(10|172|192)(\\.[0-9]{1,3}){3}\\b|"
                                       "/home/[^/\\s]{1,64}",
                                       std::regex::icase);
    text = std::regex_replace(text, identifier, removed);
    const std::string format = "$1" + removed;
    for (const std::string& secret : secrets_)
        text = std::regex_replace(text, pattern_of(secret), format);
    return text;
}

std::string Redactor::command_line(const std::string& text) const {
    static const std::regex relevant(
        "(\\w*iommu[\\w.]*|pci|pcie_\\w+|intremap|swiotlb|mem|mem_encrypt|iomem|numa\\w*|"
        "\\w*hugepages\\w*|lockdown|module\\.sig_enforce|module_blacklist|modprobe\\.blacklist|"
        "mitigations|isolcpus|nohz_full|preempt|(amdgpu|radeon|ttm|gpup2p\\w*|vfio[\\w-]*|"
        "pci[_-]stub)\\.\\w+)");
    static const std::regex plain_flag("ro|rw|quiet|splash|nomodeset|noapic|nokaslr|threadirqs|--");
    std::istringstream input(text);
    std::string result;
    // A value may have spaces between double quotes.
    bool quoted = false;
    for (std::string word; input >> std::setw(1024) >> word;) {
        const bool continues = quoted;
        quoted = quoted != (std::ranges::count(word, '"') % 2 == 1);
        if (continues)
            continue;
        const std::string name(before(word, "="));
        result += result.empty() ? "" : " ";
        if (std::regex_match(name, relevant) || std::regex_match(word, plain_flag))
            result += word;
        else
            result.append(name != word ? name + "=" : "").append(removed);
    }
    return (*this)(result);
}

std::string dump_of(const inventory::Function& function, std::span<const std::uint8_t> config) {
    std::ostringstream text;
    text << name_of(function) << ' ' << std::hex << std::setfill('0') << std::setw(4)
         << function.device_class << ": " << id_of(function) << '\n';
    if (function.numa_node >= 0)
        text << "\tNUMA node: " << std::to_string(function.numa_node) << '\n';
    for (const inventory::Bar& bar : function.bars) {
        const std::size_t at = PCI_BASE_ADDRESS_0 + 4 * bar.index;
        const bool wide = at < config.size() && (config[at] & 7U) == PCI_BASE_ADDRESS_MEM_TYPE_64;
        const unsigned unit = bar.size % (1U << 20U) == 0 ? 20 : 0;
        text << "\tRegion " << bar.index << ": Memory at " << bar.address
             << (wide ? " (64-bit, " : " (32-bit, ") << (bar.prefetchable ? "" : "non-")
             << "prefetchable) [size=" << std::to_string(bar.size >> unit) << (unit ? "M" : "")
             << "]\n";
    }
    if (!function.driver.empty())
        text << "\tKernel driver in use: " << function.driver << '\n';
    const std::vector<std::uint8_t> bytes = without_identifiers(config);
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        if (at % 16 == 0)
            text << std::setw(2) << at << ':';
        text << ' ' << std::setw(2) << unsigned{bytes[at]} << (at % 16 == 15 ? "\n" : "");
    }
    return text.str() + '\n';
}

} // namespace report

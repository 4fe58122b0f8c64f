// SPDX-License-Identifier: MIT
// Reads the faults that Intel's and AMD's IOMMU drivers log, and relates them to the card's
// buffers.
#include "diagnosis.hpp"

namespace cli::verify {

namespace {

constexpr std::uint64_t page = 4096;

std::optional<std::uint64_t> hex_after(const std::string& line, const char* label) {
    const std::string_view number = behind(line, label);
    return leading_number<std::uint64_t>(number.substr(number.starts_with("0x") ? 2 : 0), 16);
}

/// Returns whether the low `bits` bits of `address` are those of a page of `range`.
bool agrees(std::uint64_t address, const p2p::Segment& range, unsigned bits) {
    const std::uint64_t offset = range.address.value % page;
    return (address - (range.address.value - offset)) % (std::uint64_t{1} << bits) <
           range.size + offset;
}

} // namespace

std::optional<Fault> parse_fault(const std::string& line, const p2p::PciAddress& card) {
    const auto has = [&](const std::string& text) { return contains(line, text); };
    const std::string name = to_string(card);
    const std::string without_domain = name.substr(name.find(':') + 1);
    if (const auto address = hex_after(line, "fault addr ");
        address && has("DMAR: [DMA ") && has("[" + without_domain + "]"))
        return Fault{{*address}, has("[DMA Read")};
    constexpr std::uint64_t amd_write = 0x20;
    if (const auto address = hex_after(line, " address=");
        address && has("IO_PAGE_FAULT") && (has(name) || has("device=" + without_domain)))
        return Fault{{*address}, (hex_after(line, " flags=").value_or(amd_write) & amd_write) == 0};
    return std::nullopt;
}

Finding diagnose_fault(const Fault& fault, std::span<const Target> targets) {
    const std::uint64_t address = fault.address.value;
    const std::string blocked = std::string("the IOMMU blocked the card's ") +
                                (fault.read ? "read of " : "write to ") + to_string(fault.address);
    const Target* nearest = nullptr;
    const auto distance = [&](const Target& target) {
        const std::uint64_t start = target.range.address.value;
        return address < start ? start - address : address - start;
    };
    for (const Target& target : targets) {
        const std::uint64_t start = target.range.address.value;
        for (unsigned bits = 63; bits >= 24; --bits) {
            const bool dropped = address >> bits == 0 && start >> bits != 0;
            const bool invented = bits == 32 && address >> bits != start >> bits;
            if (!(dropped || invented) || !agrees(address, target.range, bits) ||
                address - start < target.range.size)
                continue;
            return {.code = "upper_bits_dropped",
                    .message = "the upper address bits are " +
                               std::string(dropped ? "dropped" : "wrong") + ": " + blocked +
                               ", but " + target.name + " is at " +
                               to_string(target.range.address) + ". Drive all 64 bits.",
                    .address = fault.address};
        }
        if (nearest == nullptr || distance(target) < distance(*nearest))
            nearest = &target;
    }
    std::string message = blocked + ".";
    if (nearest != nullptr)
        message += " The nearest range that it was given is " + nearest->name + ", from " +
                   to_string(nearest->range.address) + " to " +
                   to_string(nearest->range.address + (nearest->range.size - 1)) + ".";
    return {.code = "iommu_blocked", .message = message, .address = fault.address};
}

} // namespace cli::verify

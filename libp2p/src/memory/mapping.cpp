// SPDX-License-Identifier: MIT
// The CPU's access to pins. A revoked pin's mapping reads as a scratch page, so a copy has to know
// which pin it has read.
#include "link/link.hpp"
#include "memory/copy/routines.hpp"

#include <p2p/copy.hpp>

#include <map>

namespace p2p {

using namespace detail;

namespace {

struct Mapping {
    const std::byte* end;
    std::weak_ptr<Object> object;
};

/// The keys are the starts of the mappings, in descending order.
using Mappings = Locked<std::map<const std::byte*, Mapping, std::greater<>>>;

std::shared_ptr<Object> object_at(const std::byte* address) {
    const Mappings mappings;
    const auto found = mappings->lower_bound(address);
    const bool is_inside = found != mappings->end() && std::less()(address, found->second.end);
    return is_inside ? found->second.object.lock() : nullptr;
}

void require_room(std::size_t room, std::size_t size) {
    if (room < size)
        throw Error(Reason::bad_range,
                    "cannot copy " + std::to_string(size) + " bytes into " + std::to_string(room),
                    "pass a destination at least as long as the source");
}

} // namespace

std::span<std::byte> Pin::map() const {
    const std::span<std::byte> bytes = object_->map();
    const Mappings mappings;
    if (const auto found = mappings->find(bytes.data());
        found == mappings->end() || found->second.object.expired()) {
        // A dead entry inside this mapping would hide it. The others go when they have piled up.
        const auto is_dead = [](const auto& entry) { return entry.second.object.expired(); };
        const std::byte* const end = std::to_address(bytes.end());
        for (auto at = mappings->upper_bound(end); at != mappings->upper_bound(bytes.data());)
            at = is_dead(*at) ? mappings->erase(at) : std::next(at);
        if (static std::size_t swept = 0; mappings->size() > 2 * swept) {
            std::erase_if(*mappings, is_dead);
            swept = mappings->size();
        }
        mappings->emplace(bytes.data(), Mapping{end, object_});
    }
    return part_ ? bytes.subspan(Access::offset(*this), part_->size) : bytes;
}

void copy_to_mapping(std::span<std::byte> mapping, std::span<const std::byte> from) {
    require_room(mapping.size(), from.size());
    copy_routines().front().to_mapping(mapping.data(), from.data(), from.size());
}

void copy_from_mapping(std::span<std::byte> to, std::span<const std::byte> mapping) {
    require_room(to.size(), mapping.size());
    copy_routines().front().from_mapping(to.data(), mapping.data(), mapping.size());
    if (std::shared_ptr<Object> object = object_at(mapping.data()))
        Access::pin(std::move(object)).check();
}

} // namespace p2p

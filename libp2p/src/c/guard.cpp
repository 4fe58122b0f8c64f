// SPDX-License-Identifier: MIT
#include "c/call.hpp"

using namespace p2p;
using namespace p2p::detail::c;

struct p2p_guard {
    StopGuard guard;
};

namespace {

template <typename Handle>
std::span<Handle* const> handles(Handle* const* array, std::size_t count) {
    if (count != 0 && (!array || std::find(array, array + count, nullptr) != array + count))
        refuse("a guard's array of pins or markers is null, or contains null");
    return {array, count};
}

} // namespace

p2p_status p2p_guard_open(p2p_pin* const* pins, size_t pin_count, p2p_marker* const* markers,
                          size_t marker_count, p2p_stop_function stop, void* data,
                          p2p_guard** guard) {
    return call({guard}, [&] {
        std::vector<std::reference_wrapper<const Pin>> group;
        for (const p2p_pin* pin : handles(pins, pin_count))
            group.emplace_back(pin->pin);
        for (const p2p_marker* marker : handles(markers, marker_count))
            group.emplace_back(marker->marker.pin());
        *guard = new p2p_guard{StopGuard(group, stop_function(stop, data))};
    });
}

void p2p_guard_close(p2p_guard* guard) { destroy(guard); }

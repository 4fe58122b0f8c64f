// SPDX-License-Identifier: MIT
#include "c/call.hpp"

#include <p2p/rocm.h>
#include <p2p/rocm.hpp>

using namespace p2p;
using namespace p2p::detail::c;

p2p_status p2p_rocm_pin(const p2p_peer* peer, const void* pointer, uint64_t size, uint32_t flags,
                        p2p_pin** pin) {
    return call({peer, pin}, [&] {
        *pin = new p2p_pin(rocm::pin(peer->peer, pointer, size, pin_options(flags)));
    });
}

p2p_status p2p_rocm_marker(const p2p_peer* peer, void* page, uint64_t start, p2p_marker** marker) {
    return call({peer, marker},
                [&] { *marker = new p2p_marker{rocm::marker(peer->peer, page, start)}; });
}

p2p_status p2p_rocm_device_pointer(p2p_pin* pin, void** pointer) {
    return call({pin, pointer}, [&] {
        const std::lock_guard lock(pin->mutex);
        if (!pin->device_pointer)
            pin->device_pointer = rocm::device_pointer(pin->pin);
        *pointer = pin->device_pointer.get();
    });
}

p2p_status p2p_rocm_acquire(const void* pointer, void* stream) {
    return call({}, [&] { rocm::Caches(pointer).acquire(stream); });
}

p2p_status p2p_rocm_flush(const void* pointer) {
    return call({}, [&] { rocm::Caches(pointer).flush(); });
}

// SPDX-License-Identifier: MIT
#include "c/call.hpp"

#include <p2p/software.h>
#include <p2p/software_card.hpp>

using namespace p2p::detail::c;

struct p2p_software_card {
    p2p::SoftwareCard card;
};

p2p_status p2p_software_open(p2p_software_card** card) {
    return call({card}, [&] { *card = new p2p_software_card; });
}

void p2p_software_close(p2p_software_card* card) { destroy(card); }

p2p_status p2p_software_write(const p2p_software_card* card, uint64_t address, const void* data,
                              size_t size) {
    return call({card, data}, [&] {
        card->card.write({address}, {static_cast<const std::byte*>(data), size});
    });
}

p2p_status p2p_software_read(const p2p_software_card* card, uint64_t address, void* data,
                             size_t size) {
    return call({card, data}, [&] {
        card->card.read({address}, {static_cast<std::byte*>(data), size});
    });
}

p2p_status p2p_software_signal(const p2p_software_card* card, uint64_t marker, uint32_t value) {
    return call({card}, [&] { card->card.signal({marker}, value); });
}

p2p_status p2p_software_load(const p2p_software_card* card, uint64_t address, uint32_t* value) {
    return call({card, value}, [&] { *value = card->card.load({address}); });
}

p2p_status p2p_software_unplug(const p2p_software_card* card) {
    return call({card}, [&] { card->card.unplug(); });
}

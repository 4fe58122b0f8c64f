// SPDX-License-Identifier: MIT
#include "card.hpp"

#include "video.hpp"

#include <labcard.hpp>
#include <writer.hpp>

namespace demo {
namespace {

class NvmeCard final : public Card {
public:
    void start(const p2p::Ring& ring, std::uint64_t size, std::uint64_t frames) override {
        card_.start({.slots = {ring.slot_addresses().begin(), ring.slot_addresses().end()},
                     .frame_size = frame_size,
                     .marker = ring.marker_address(),
                     .credit = ring.credit_address(),
                     .frames = frames,
                     .disk_length = size});
    }
    void stop() override { card_.stop(); }

private:
    lab::Card card_;
};

class RtlCard final : public Card {
public:
    explicit RtlCard(const p2p::Peer& peer) : writer_(peer) {}

    void start(const p2p::Ring& ring, std::uint64_t /*size*/, std::uint64_t frames) override {
        writer_.start(ring, frame_size, static_cast<std::uint32_t>(frames));
    }
    void stop() override { writer_.stop(); }
    [[nodiscard]] std::optional<p2p::BusAddress> credit_register() const override {
        return writer_.credit_register();
    }

private:
    gateware::Writer writer_;
};

} // namespace

std::unique_ptr<Card> Card::open(const p2p::Peer& peer) {
    if (peer.info().driver == "gpup2p_writer")
        return std::make_unique<RtlCard>(peer);
    return std::make_unique<NvmeCard>();
}

} // namespace demo

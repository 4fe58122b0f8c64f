// SPDX-License-Identifier: MIT
// Implements Link for the software peer, which uses ordinary memory and needs no kernel module.
#include "link/software/bus.hpp"

namespace p2p::detail::software {

namespace {

/// A pin of a whole region, or of part of one of the card's windows.
class SoftwareObject final : public Object {
public:
    SoftwareObject(std::shared_ptr<Region> region, Segment range) : region_(std::move(region)) {
        info = region_->info;
        info.size = range.size;
        info.segments = {range};
        canary = region_->canary;
    }

    ~SoftwareObject() override {
        if (info.placement != Placement::window)
            Bus::instance().remove(*region_);
    }

    [[nodiscard]] std::string_view card() const override { return name; }
    [[nodiscard]] const void* connection() const override { return nullptr; }

    Fd export_dmabuf() override {
        throw Error(Reason::not_dmabuf, "the software peer's pins have no dma-buf");
    }

    // SoftwareCard cannot reach a released pin, and it revokes all pins together.
    void stop_dma(std::span<const std::uint32_t> /*handles*/) override {}
    void depend_on(std::uint32_t /*handle*/) override {}

    std::span<std::byte> map() override { return region_->bytes(info.segments.front()); }
    Reason revoked() override { return region_->revoked(); }

    void notify_when(std::uint32_t from, std::uint32_t count, int eventfd) override {
        region_->notify_when(from, count, eventfd);
    }

    void wake() override { region_->wake(); }

private:
    std::shared_ptr<Region> region_;
};

std::shared_ptr<Object> add_pin(std::uint64_t size, bool marker, std::byte* borrowed) {
    const auto region = Bus::instance().add({.size = size,
                                             .placement = Placement::host,
                                             .caching = Caching::cached,
                                             .marker = marker,
                                             .confined = true,
                                             .trusted_path = true,
                                             .pid = std::uint32_t(::getpid()),
                                             .uid = ::geteuid()},
                                            borrowed);
    return std::make_shared<SoftwareObject>(region, region->info.segments.front());
}

class SoftwareLink final : public Link {
public:
    [[nodiscard]] std::string name() const override { return std::string(software::name); }

    PeerInfo info() override {
        PeerInfo info = {.kind = PeerKind::software, .dma_bits = 64, .interrupts = true};
        for (const PinInfo& window : Bus::instance().list(Placement::window))
            info.windows.push_back(window.segments.front());
        return info;
    }

    std::vector<PinInfo> pins() override { return Bus::instance().list(Placement::host); }
    void restart() override {}

    std::shared_ptr<Object> pin_vram(const VramSource& /*source*/,
                                     const PinRequest& /*request*/) override {
        throw Error(Reason::unsupported, "the software peer cannot reach a GPU's own buffers",
                    "let gpup2p allocate the memory, or use a real card");
    }

    std::shared_ptr<Object> allocate_host(Caching caching, const PinRequest& request) override {
        if (caching != Caching::cached)
            throw Error(Reason::unsupported,
                        "the software peer has no " + std::string(to_string(caching)) + " memory",
                        "ask for cached memory, or use a real card");
        return add_pin(request.size, request.marker, nullptr);
    }

    std::shared_ptr<Object> borrow(std::span<std::byte> memory, bool marker) override {
        return add_pin(memory.size(), marker, memory.data());
    }

    std::shared_ptr<Object> open_window(Segment range, Caching /*caching*/) override {
        std::shared_ptr<Region> region;
        try {
            region = Bus::instance().with(range, [](const auto& found, auto) { return found; });
        } catch (const Error&) {
            region = nullptr;
        }
        if (!region || region->info.placement != Placement::window)
            throw Error(Reason::no_window,
                        to_string(range.address) + " is not in a window of the software peer",
                        "declare one with SoftwareCard::add_window");
        return std::make_shared<SoftwareObject>(region, range);
    }
};

} // namespace

std::shared_ptr<Link> open() { return std::make_shared<SoftwareLink>(); }

} // namespace p2p::detail::software

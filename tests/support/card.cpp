// SPDX-License-Identifier: MIT
#include "support/card.hpp"

#include <labcard.hpp>
#include <p2p/software_card.hpp>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace test {

namespace {

using p2p::BusAddress;

class SoftwareCard final : public Card {
public:
    void write(std::uint64_t address, const Words& words) override {
        card_.write({address}, std::as_bytes(std::span(words)));
    }
    Words read(std::uint64_t address, std::size_t count) override {
        Words words(count);
        card_.read({address}, std::as_writable_bytes(std::span(words)));
        return words;
    }
    void signal(std::uint64_t marker, std::uint32_t value) override {
        card_.signal({marker}, value);
    }
    std::uint32_t load(std::uint64_t address) override { return card_.load({address}); }
    std::uint64_t window() override { return window_.address.value; }
    Words read_window(std::uint64_t address, std::size_t count) override {
        return read(address, count);
    }
    void unplug() override { card_.unplug(); }

private:
    p2p::SoftwareCard card_;
    p2p::Segment window_ = card_.add_window(std::uint64_t{128} * 1024);
};

Words to_words(const std::vector<std::byte>& bytes) {
    Words words(bytes.size() / 4);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return words;
}

class LabCard final : public Card {
public:
    void write(std::uint64_t address, const Words& words) override {
        card_.load(std::as_bytes(std::span(words)));
        card_.capture(BusAddress{address}, words.size() * 4);
    }
    Words read(std::uint64_t address, std::size_t count) override {
        card_.play(BusAddress{address}, count * 4);
        return to_words(card_.read(count * 4));
    }
    void signal(std::uint64_t marker, std::uint32_t value) override {
        card_.signal(BusAddress{marker}, value);
    }
    std::uint32_t load(std::uint64_t address) override {
        // The driver would refuse a whole block from a pin of four bytes.
        card_.play(lab::Target::raw({address}), 512);
        return to_words(card_.read(512)).front();
    }
    std::uint64_t window() override { return card_.status().window.address.value; }
    Words read_window(std::uint64_t address, std::size_t count) override {
        return to_words(card_.read_window({address}, count * 4));
    }
    void unplug() override {
        const std::string name = p2p::Peer::open().name();
        const auto driver = std::filesystem::canonical("/sys/bus/pci/devices/" + name + "/driver");
        for (const char* action : {"unbind", "bind"})
            std::ofstream(driver / action) << name;
    }

private:
    lab::Card card_;
};

} // namespace

bool peer_is_software() { return p2p::Peer::open().info().kind == p2p::PeerKind::software; }

std::unique_ptr<Card> Card::open() {
    if (peer_is_software())
        return std::make_unique<SoftwareCard>();
    return std::make_unique<LabCard>();
}

} // namespace test

// SPDX-License-Identifier: MIT
#pragma once

#include "settings.hpp"

namespace cli::verify {

/// A pinned buffer between two guards, which catch what the card writes beside it.
class Buffer {
public:
    static constexpr std::size_t guard = 64 << 10;

    Buffer(const p2p::Peer& card, const MemoryOptions& memory, std::uint64_t size, bool contiguous);

    /// Makes a plan for the next transfer, and fills the memory with its poison.
    void prepare(std::optional<Bytes> expected, unsigned seed);
    /// Reads the memory into `image`, beginning with the bytes that the card writes last.
    void read(Bytes& image) const;

    [[nodiscard]] const Plan& plan() const { return plan_; }
    [[nodiscard]] const p2p::Pin& pin() const { return pin_; }
    /// These two leave out the guards.
    [[nodiscard]] std::vector<p2p::Segment> segments() const;
    [[nodiscard]] std::span<std::byte> map() const { return pin_.map().subspan(guard, size_); }

private:
    std::uint64_t size_;
    p2p::Pin pin_;
    Plan plan_{0, 0, std::nullopt, 0};
};

/// Watches the command, the marker and the kernel's log while a card is tested.
///
/// It reads the marker's page directly. Through libp2p, a card that hits the canary would have the
/// pins revoked, and the evidence would be gone.
class Trial : p2p::detail::Immovable {
public:
    using Clock = std::chrono::steady_clock;

    /// Starts the command. `witness` is asked about revocations in the marker's place, and
    /// `targets` is everything that the card may access.
    Trial(const p2p::Peer& card, const Settings& settings, const p2p::Marker& marker,
          const p2p::Pin& witness, std::vector<Target> targets, Variables variables, Hold& hold,
          Report& report);
    /// Ends the command, and repairs the canary.
    ~Trial();

    [[nodiscard]] std::uint32_t word() const { return __atomic_load_n(word_, __ATOMIC_ACQUIRE); }
    [[nodiscard]] bool canary_hit() const;

    /// Spins until `done` returns true. Returns false if there is no reason to wait any longer.
    bool await(const std::function<bool()>& done);
    /// Reads the buffer, and keeps it as the dump. Throws if the pin has been revoked.
    void look(const Buffer& buffer, Bytes& image);
    /// Looks until the buffer is right and unchanged, or has had its time. Returns false if it was
    /// still changing then.
    bool settle(const Buffer& buffer, Bytes& image);

    /// Adds what is wrong with the buffer. `at_marker` is empty if the marker never became
    /// `wanted`.
    void judge(const Buffer& buffer, View at_marker, View image, std::uint32_t wanted);
    /// Ends the command, and adds the causes that do not show in the buffer.
    void conclude();

private:
    void explain_silence(Finding& finding) const;
    [[nodiscard]] std::optional<Fault> first_fault() const;

    p2p::PeerInfo card_;
    std::chrono::seconds timeout_;
    const p2p::Pin& witness_;
    std::span<std::byte> page_;
    const std::uint32_t* word_;
    std::uint64_t canary_;
    std::vector<Target> targets_;
    Hold& hold_;
    Report& report_;
    p2p::detail::Fd log_;
};

} // namespace cli::verify

// SPDX-License-Identifier: MIT
#pragma once

#include "bus_buffer.hpp"
#include "mirror.hpp"

namespace ocl {

/// A CPU mapping of the bus addresses that an external buffer writes to. They are either in one of
/// this process's bus-addressable buffers for the same card, which this object keeps alive, or in a
/// window of the card.
class Destination : Immovable {
public:
    /// Throws for any other address.
    Destination(const p2p::Peer& peer, p2p::BusAddress address, std::size_t size,
                p2p::Caching caching);
    ~Destination();

    /// For a marker's page this may be shorter than requested, because the canary at the end of the
    /// page must not be overwritten.
    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    /// Returns null if the destination is in the card's BAR.
    [[nodiscard]] BusBuffer* owner() const { return owner_; }
    /// Throws if the memory has been revoked, in which case the writes did not reach it.
    void check() const { pin_->check(); }

private:
    Mem owner_mem_;
    BusBuffer* owner_ = nullptr;
    std::optional<p2p::Pin> window_;
    const p2p::Pin* pin_ = nullptr;
    std::span<std::byte> bytes_;
};

/// The part of a buffer that a command writes: `slices` slices of `rows` rows of `width` bytes.
struct Region {
    std::size_t offset = 0;
    std::size_t width = 0;
    std::size_t rows = 1;
    std::size_t row_pitch = 0;
    std::size_t slices = 1;
    std::size_t slice_pitch = 0;
};

/// A CL_MEM_EXTERNAL_PHYSICAL_AMD buffer, which refers to another device's memory and marker. In
/// direct mode the cl_mem wraps that memory. In staged mode the cl_mem is a bounce buffer, and the
/// CPU copies what each command wrote to the destination.
class ExternalBuffer final : public Buffer {
public:
    static cl_mem create(const BufferSpec& spec, const cl_bus_address_amd& addresses);

    ExternalBuffer(const BufferSpec& asked, const cl_bus_address_amd& addresses);
    [[nodiscard]] bool tracked() const override { return mirror_ != nullptr; }

    /// Enqueues what must come before a kernel that writes to the bounce buffer, to run after
    /// `list`. Returns null if there is nothing.
    Event enqueue_fetch(const Queue& queue, WaitList list) const;
    /// Enqueues a copy of `region`, or else of a kernel's output, from the bounce buffer to the
    /// destination, to run after `written`. Returns an event that completes when it has finished.
    Event enqueue_send(const Queue& queue, cl_event written, std::optional<Region> region) const;
    /// Enqueues a store to the marker's page, to run after `gate`. Returns an event that completes
    /// when the store has been made.
    Event enqueue_signal(const Queue& queue, const Event& gate, std::uint32_t value,
                         std::size_t offset) const;
    /// Throws unless a signal may be stored at `offset`.
    void check_signal_offset(cl_ulong offset) const;

private:
    /// Explains why a bounce buffer is needed. Returns an empty string if the device can write
    /// directly to the destination.
    [[nodiscard]] std::string why_staged() const;
    Mem allocate();
    /// Enqueues a job that gets the mapping of a part of the bounce buffer. Returns its last event.
    Event enqueue_copy(const Queue& queue, WaitList after, cl_map_flags flags, std::size_t offset,
                       std::size_t size, std::function<void(std::byte*)> work) const;

    Destination surface_;
    Destination marker_;
    std::unique_ptr<Mirror> mirror_; ///< is null in direct mode
};

} // namespace ocl

// SPDX-License-Identifier: MIT
#pragma once

#include "destination.hpp"

namespace ocl {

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
    [[nodiscard]] bool tracked() const override { return staged_; }

    /// Enqueues a copy of `region` from the bounce buffer to the destination, to run after
    /// `written`. Returns an event that completes when the copy has finished.
    Event enqueue_send(const Queue& queue, cl_event written, const Region& region) const;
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

    Destination surface_;
    Destination marker_;
    bool staged_ = true;
};

} // namespace ocl

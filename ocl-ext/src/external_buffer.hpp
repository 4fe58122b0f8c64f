// SPDX-License-Identifier: MIT
#pragma once

#include "destination.hpp"

namespace ocl {

/// The bytes of a buffer that a command writes: `slices` times `rows` runs of `width` bytes.
struct Region {
    std::size_t offset = 0;
    std::size_t width = 0;
    std::size_t rows = 1;
    std::size_t row_pitch = 0;
    std::size_t slices = 1;
    std::size_t slice_pitch = 0;
};

/// CL_MEM_EXTERNAL_PHYSICAL_AMD: someone else's memory and marker. Either the cl_mem is that
/// memory, or it is a staging buffer from which the CPU sends what each command wrote.
class ExternalBuffer final : public Buffer {
public:
    static cl_mem create(const BufferSpec& spec, const cl_bus_address_amd& addresses);

    ExternalBuffer(const BufferSpec& asked, const cl_bus_address_amd& addresses);
    [[nodiscard]] bool tracked() const override { return staged_; }

    /// Enqueues the sending of `region` after `written`, and gives the event that ends with it.
    Event enqueue_send(const Queue& queue, cl_event written, const Region& region) const;
    /// Enqueues a store to the marker's page after `gate`, likewise.
    Event enqueue_signal(const Queue& queue, const Event& gate, std::uint32_t value,
                         std::size_t offset) const;
    /// Throws unless a signal may be stored at `offset`.
    void check_signal_offset(cl_ulong offset) const;

private:
    /// Empty if the device can write to the destination itself.
    [[nodiscard]] std::string why_staged() const;
    Mem allocate();

    Destination surface_;
    Destination marker_;
    bool staged_ = true;
};

} // namespace ocl

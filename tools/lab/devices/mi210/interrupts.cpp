// SPDX-License-Identifier: MIT
#include "mi210/interrupts.hpp"

namespace mi210 {

namespace {

// Bits of ih_rb_cntl
constexpr unsigned ring_enable = 0;
constexpr unsigned interrupt_enable = 17;

/// KFD recognizes its events by their VMID range, and then identifies the process only by PASID.
constexpr u32 first_kfd_vmid = 8;

} // namespace

void Interrupts::raise(const Interrupt& interrupt) const {
    const u32 control = registers_[reg::ih_rb_cntl];
    if (!bit(control, ring_enable))
        return;
    const u64 time = ticks(host_);
    const u32 vmid = interrupt.pasid != 0 ? first_kfd_vmid : 0;
    const std::array<u32, 8> entry = {
        interrupt.client | interrupt.source << 8U | interrupt.ring << 16U | vmid << 24U, u32(time),
        field(time, 32, 16), interrupt.pasid, interrupt.context};

    const u64 ring = join(registers_[reg::ih_rb_base], registers_[reg::ih_rb_base_hi]) << 8U;
    const u32 ring_size = 4U << field(control, 1, 5);
    u32& written = registers_[reg::ih_rb_wptr];
    host_.write(ring + written, std::as_bytes(std::span(entry)));
    written = u32(written + sizeof entry) % ring_size;
    host_.write(join(registers_[reg::ih_rb_wptr_addr_lo], registers_[reg::ih_rb_wptr_addr_hi]),
                std::as_bytes(std::span(&written, 1)));
    if (bit(control, interrupt_enable))
        host_.interrupt();
}

void Interrupts::ring_doorbell(u32 doorbell, u32 value) const {
    // Raise another interrupt if an event arrived while the driver was reading the ring.
    if (doorbell == field(registers_[reg::ih_doorbell_rptr], 0, 26) &&
        value != registers_[reg::ih_rb_wptr])
        host_.interrupt();
}

} // namespace mi210

// SPDX-License-Identifier: MIT
// As much of an AMD Instinct MI210 (gfx90a) as the stock amdgpu and its KFD need.
#pragma once

#include "mi210/control.hpp"
#include "mi210/interrupts.hpp"
#include "mi210/queues.hpp"

namespace mi210 {

class Gpu final : public lab::pci::Device {
public:
    Gpu(lab::pci::Host& machine, u64 vram_size, u64 bar_size);

    std::vector<lab::pci::Bar> bars() override;
    void wake() override { queues.run_all(); }

    u32 read_register(u32 number);
    void write_register(u32 number, u32 value);

    /// The view of a VMID that amdgpu has set up in a hub, given that hub's page table registers.
    [[nodiscard]] VirtualMemory view(u32 page_table_base, u32 vmid) const {
        return VirtualMemory(memory, vmid == 0 ? 0 : pair(registers, page_table_base + 2 * vmid));
    }

    /// The interrupt of a compute queue, when a packet has ended.
    void end_of_pipe(const Queue& queue, u32 context) const;

    lab::pci::Host& host;
    Registers registers = Registers(reg::count);
    Memory memory;
    Interrupts interrupts{host, registers};
    Control control{host};
    Queues queues{*this};

private:
    void switch_sdma_ring(u32 engine);

    u64 bar_size_;
};

} // namespace mi210

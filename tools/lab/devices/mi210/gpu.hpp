// SPDX-License-Identifier: MIT
// A model of the parts of an AMD Instinct MI210 (gfx90a) that the stock amdgpu and its KFD need.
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

    /// Returns a VMID's address space, given the first page table base register of a memory hub.
    [[nodiscard]] VirtualMemory view(u32 page_table_base, u32 vmid) const {
        return VirtualMemory(memory, vmid == 0 ? 0 : pair(registers, page_table_base + 2 * vmid));
    }

    /// Raises the interrupt that signals the completion of a packet on a compute queue.
    void end_of_pipe(const Queue& queue, u32 context) const;

    lab::pci::Host& host;
    Registers registers = Registers(reg::count);
    Memory memory;
    Interrupts interrupts{host, registers};
    Control control{host, memory.caches};
    Queues queues{*this};

private:
    void switch_sdma_ring(u32 engine);

    u64 bar_size_;
};

} // namespace mi210

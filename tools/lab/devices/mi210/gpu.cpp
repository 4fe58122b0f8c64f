// SPDX-License-Identifier: MIT
// The PCI function: its BARs, and the side effects of register accesses.
#include "mi210/gpu.hpp"

#include "mi210/control_bar.hpp"

#include <cstdlib>

namespace mi210 {

namespace {

constexpr u64 mib = 1U << 20U;
constexpr u32 word = sizeof(u32);

u64 setting(const std::string& name) {
    const char* value = std::getenv(name.c_str());
    if (value == nullptr)
        throw std::runtime_error(name + " is not set");
    return std::stoull(value);
}

std::unique_ptr<lab::pci::Device> create(lab::pci::Host& host) {
    return std::make_unique<Gpu>(host, setting("MI210_VRAM_MB") * mib,
                                 setting("MI210_BAR_MB") * mib);
}

} // namespace

Gpu::Gpu(lab::pci::Host& machine, u64 vram_size, u64 bar_size)
    : host(machine), memory(host, registers, vram_size), bar_size_(bar_size) {
    constexpr u32 firmware_has_booted = 1U << 31U;
    registers[reg::mp0_c2pmsg_33] = firmware_has_booted;
}

std::vector<lab::pci::Bar> Gpu::bars() {
    const auto ring = [this](u64 offset, u64 value) {
        if (!queues.ring_doorbell(u32(offset / word), value))
            interrupts.ring_doorbell(u32(offset / word), u32(value));
    };
    return {
        {.index = 0, .size = bar_size_, .wide = true, .memory = memory.vram()},
        {.index = 2,
         .size = 2 * mib,
         .wide = true,
         .access_size = 8,
         .read = [](u64) { return 0; },
         .write = ring},
        {.index = control_bar,
         .size = control_bar_size,
         .read = [this](u64 offset) { return control.read(offset); },
         .write = [this](u64 offset, u64 value) { control.write(offset, u32(value)); }},
        {.index = 5,
         .size = reg::count * word,
         .read = [this](u64 offset) { return read_register(u32(offset / word)); },
         .write = [this](u64 at, u64 value) { write_register(u32(at / word), u32(value)); }},
    };
}

u32 Gpu::read_register(u32 number) {
    if (number == reg::hdp_flush_remapped)
        control.count_hdp_read();
    return registers.at(number);
}

void Gpu::write_register(u32 number, u32 value) {
    registers.at(number) = value;
    const Words hqd = Words(registers).subspan(reg::cp_hqd, hqd::count);
    switch (number) {
    case reg::bios_scratch_7:
        memory.lose_vram();
        break;
    case reg::hdp_flush_remapped:
        control.record("hdp");
        break;
    case reg::rlc_capture_clock: {
        const u64 time = ticks(host);
        registers[reg::rlc_clock_lsb] = u32(time);
        registers[reg::rlc_clock_msb] = u32(time >> 32U);
        break;
    }
    // Only the kernel's interface queue (KIQ) is set up by registers. Its packets map the others.
    case reg::cp_hqd + hqd::active:
        if (bit(value, 0))
            queues.map(field(hqd[hqd::doorbell_control], 2, 26), Queue::from_hqd(hqd));
        break;
    case reg::cp_hqd + hqd::dequeue_request:
        if (value != 0)
            registers[reg::cp_hqd + hqd::active] = 0;
        break;
    default:
        for (u32 engine = 0; engine < reg::sdma_gfx_ring.size(); ++engine) {
            if (number == reg::sdma_gfx_ring[engine] + sdma_ring::rb_cntl)
                switch_sdma_ring(engine);
        }
    }
}

void Gpu::switch_sdma_ring(u32 engine) {
    const Words ring = Words(registers).subspan(reg::sdma_gfx_ring[engine], sdma_ring::count);
    queues.unmap([&](u32 /*doorbell*/, const Queue& queue) {
        return queue.format == Queue::Format::sdma && queue.pasid == 0 && queue.id == engine;
    });
    if (bit(ring[sdma_ring::rb_cntl], 0))
        queues.map(field(ring[sdma_ring::doorbell_offset], 2, 26),
                   Queue::from_sdma_ring(ring, engine));
}

void Gpu::end_of_pipe(const Queue& queue, u32 context) const {
    constexpr u32 command_processor = 0x14;
    constexpr u32 end_of_pipe = 181;
    interrupts.raise({command_processor, end_of_pipe, queue.id, queue.pasid, context});
}

} // namespace mi210

constinit const lab::pci::Model lab::pci::model = {.name = "mi210",
                                                   .vendor = 0x1002,
                                                   .device = 0x740F,
                                                   .revision = 2,
                                                   .device_class = 0x0380,
                                                   .subsystem_vendor = 0x1002,
                                                   .subsystem = 0x0C34,
                                                   .sends_atomics =
                                                       true, // for printf and assert in HIP
                                                   .create = mi210::create};

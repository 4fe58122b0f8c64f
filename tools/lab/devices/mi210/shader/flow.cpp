// SPDX-License-Identifier: MIT
// Branches, barriers, traps, messages, and the wave's hardware registers.
#include "mi210/shader/per_lane.hpp"

#include <chrono>

namespace mi210::shader {

namespace {

template <typename Condition>
Execute branch_if(Condition /*condition*/) {
    return [](Wave& wave, const Instruction& instruction) {
        if (Condition()(wave))
            wave.pc += sizeof(u32) * instruction.immediate();
    };
}

template <Wave::State State>
void enter(Wave& wave, const Instruction& /*instruction*/) {
    wave.state = State;
}

void trap(Wave& /*wave*/, const Instruction& instruction) {
    constexpr int debug_trap = 3; // does nothing without a debugger
    if (instruction.immediate() != debug_trap)
        throw std::runtime_error(
            "the kernel has trapped, as it does in abort() or a failed assert()");
}

void send_message(Wave& wave, const Instruction& instruction) {
    constexpr int interrupt = 1;
    if (instruction.immediate() != interrupt)
        throw std::runtime_error("the model does not have this message");
    wave.surroundings->interrupt(wave.scalars[sgpr::m0]);
}

/// The field of a hardware register that s_getreg and s_setreg name.
struct HardwareField {
    enum Register : u32 { mode = 1, status = 2, trap_status = 3, id = 4, memory_bases = 15 };

    explicit HardwareField(const Instruction& instruction)
        : reg(field(instruction.encoding, 0, 6)), first(field(instruction.encoding, 6, 5)),
          width(field(instruction.encoding, 11, 5) + 1) {}

    u32 reg;
    u32 first;
    u32 width;
};

u32 hardware_register(const Wave& wave, u32 reg) {
    switch (reg) {
    case HardwareField::mode:
        return wave.mode;
    case HardwareField::status:
    case HardwareField::trap_status:
        return 0;
    case HardwareField::id:
        return wave.unit << 8U;
    case HardwareField::memory_bases:
        return u32(lds_aperture >> 32U | scratch_aperture >> 48U);
    default:
        throw std::runtime_error("the model does not have this hardware register");
    }
}

void get_register(Wave& wave, const Instruction& instruction) {
    const HardwareField at(instruction);
    wave.scalars[instruction[0].reg] = field(hardware_register(wave, at.reg), at.first, at.width);
}

void set_register(Wave& wave, const Instruction& instruction) {
    const HardwareField at(instruction);
    const auto mask = u32(((u64{1} << at.width) - 1) << at.first);
    if (at.reg == HardwareField::mode)
        wave.mode = (wave.mode & ~mask) | (read<u32>(wave, instruction[1]) << at.first & mask);
    else if (at.reg != HardwareField::trap_status)
        throw std::runtime_error("the model cannot write this hardware register");
}

/// M0 holds the index in bits 0 to 7, and the operands that it applies to in bits 12 to 15.
void add_register_indexing(Opcodes& opcodes) {
    static constexpr auto set = [](Wave& wave, u32 mask, u32 value) {
        wave.scalars[sgpr::m0] = (wave.scalars[sgpr::m0] & ~mask) | (value & mask);
    };
    opcodes["s_set_gpr_idx_on"] = +[](Wave& wave, const Instruction& i) {
        set(wave, 0xF0FF, u8(read<u32>(wave, i[0])) | field(i.encoding, 8, 4) << 12U);
        wave.mode |= 1U << mode::index_registers;
    };
    opcodes["s_set_gpr_idx_off"] =
        +[](Wave& wave, const Instruction&) { wave.mode &= ~(1U << mode::index_registers); };
    opcodes["s_set_gpr_idx_idx"] =
        +[](Wave& wave, const Instruction& i) { set(wave, 0xFF, read<u32>(wave, i[0])); };
    opcodes["s_set_gpr_idx_mode"] =
        +[](Wave& wave, const Instruction& i) { set(wave, 0xF000, u32(i.encoding) << 12U); };
}

/// Both clocks count at 25 MHz, which is the rate that HIP assumes for the constant one.
void read_clock(Wave& wave, const Instruction& instruction) {
    using namespace std::chrono_literals;
    wave.set_pair(instruction[0].reg, std::chrono::steady_clock::now().time_since_epoch() / 40ns);
}

} // namespace

void add_flow(Opcodes& opcodes) {
    // Each instruction completes before the next one starts, so there is nothing to wait for.
    for (const char* name : {"s_nop", "v_nop", "s_waitcnt", "s_setprio", "s_wakeup", "s_icache_inv",
                             "s_incperflevel", "s_decperflevel", "s_ttracedata", "v_clrexcp"})
        opcodes[name] = +[](Wave&, const Instruction&) {};
    opcodes["s_endpgm"] = enter<Wave::State::ended>;
    opcodes["s_sleep"] = enter<Wave::State::sleeping>;
    opcodes["s_barrier"] = enter<Wave::State::at_barrier>;
    opcodes["s_trap"] = trap;
    opcodes["s_sendmsg"] = send_message;

    opcodes["s_branch"] = branch_if([](Wave&) { return true; });
    opcodes["s_cbranch_scc0"] = branch_if([](Wave& w) { return !w.scc(); });
    opcodes["s_cbranch_scc1"] = branch_if([](Wave& w) { return w.scc(); });
    opcodes["s_cbranch_vccz"] = branch_if([](Wave& w) { return w.pair(sgpr::vcc) == 0; });
    opcodes["s_cbranch_vccnz"] = branch_if([](Wave& w) { return w.pair(sgpr::vcc) != 0; });
    opcodes["s_cbranch_execz"] = branch_if([](Wave& w) { return w.exec() == 0; });
    opcodes["s_cbranch_execnz"] = branch_if([](Wave& w) { return w.exec() != 0; });
    opcodes["s_getpc_b64"] = +[](Wave& w, const Instruction& i) { w.set_pair(i[0].reg, w.pc); };
    opcodes["s_setpc_b64"] = +[](Wave& w, const Instruction& i) { w.pc = w.bits(i[0]); };
    opcodes["s_swappc_b64"] = +[](Wave& w, const Instruction& i) {
        w.set_pair(i[0].reg, std::exchange(w.pc, w.bits(i[1])));
    };
    opcodes["s_call_b64"] = +[](Wave& w, const Instruction& i) {
        w.set_pair(i[0].reg, std::exchange(w.pc, w.pc + sizeof(u32) * i.immediate()));
    };

    opcodes["s_getreg_b32"] = get_register;
    opcodes["s_setreg_b32"] = opcodes["s_setreg_imm32_b32"] = set_register;
    opcodes["s_memtime"] = opcodes["s_memrealtime"] = read_clock;
    add_register_indexing(opcodes);
}

} // namespace mi210::shader

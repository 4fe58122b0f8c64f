// SPDX-License-Identifier: MIT
#include "mi210/shader/dispatch.hpp"

#include "mi210/shader/decoder.hpp"

#include <algorithm>
#include <chrono>

namespace mi210::shader {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using State = Wave::State;

/// In QEMU, the guest's devices stand still during a slice.
constexpr auto longest_slice = 3ms;
/// A slice also ends after this many rounds of sleep, which cover one round of the gate's polls.
constexpr unsigned most_idle_rounds = 300;
/// A wave that polls without sleeping must let the others run.
constexpr unsigned longest_turn = 2048;
/// As many as ROCm believes to fit, so that groups that wait for each other all run.
constexpr unsigned most_waves = 40 * compute_units;
/// Real LDS is not cleared either.
constexpr std::byte garbage{0xA5};

/// Executes a vector instruction with M0 added to the numbers of the registers that it selects.
void execute_indexed(Wave& wave, Instruction instruction) {
    const u32 m0 = wave.scalars[sgpr::m0];
    for (unsigned index = 0; index < 4; ++index) {
        Operand& operand = instruction.operands[index];
        if (operand.kind == Operand::Kind::vector && bit(m0, 12 + (index + 3) % 4))
            operand.reg = (operand.reg + u8(m0)) % first_agpr;
    }
    (*instruction.semantics)(wave, instruction);
}

} // namespace

Dispatch::Dispatch(const AddressSpace& memory, Words packet, const Origin& origin)
    : launch_(memory, packet, origin) {}

bool Dispatch::resume(const AddressSpace& memory, const Surroundings& surroundings) {
    memory_ = &memory;
    surroundings_ = surroundings;
    surroundings.caches->enter(memory);
    const Clock::time_point end = Clock::now() + longest_slice;
    // One group starts in each round, so only those that take longer than a round pile up.
    for (unsigned idle = 0; idle < most_idle_rounds; idle = only_slept_ ? idle + 1 : 0) {
        admit();
        if (groups_.empty())
            return true;
        only_slept_ = true;
        groups_.remove_if([&](Group& group) { return advance(group); });
        if (Clock::now() > end)
            break;
    }
    return groups_.empty() && next_group_ == launch_.group_count();
}

void Dispatch::admit() {
    if (next_group_ == launch_.group_count())
        return;
    const u32 waves = launch_.wave_count(next_group_);
    if (resident_waves_ + waves > most_waves)
        return;
    resident_waves_ += waves;
    Group& group = groups_.emplace_back();
    group.lds.assign(launch_.lds_size(), garbage);
    for (u32 index = 0; index < waves; ++index) {
        if (spare_waves_.empty())
            spare_waves_.push_back(std::make_unique_for_overwrite<Wave>());
        Wave& wave = *group.waves.emplace_back(std::move(spare_waves_.back()));
        spare_waves_.pop_back();
        launch_.start(wave, next_group_, index);
        wave.unit = unsigned(next_group_ % compute_units);
        wave.lds = group.lds;
        wave.surroundings = &surroundings_;
    }
    ++next_group_;
}

bool Dispatch::advance(Group& group) {
    const auto count = [&](State state) {
        return std::ranges::count(group.waves, state, [](const auto& wave) { return wave->state; });
    };
    for (const auto& wave : group.waves) {
        if (wave->state == State::running || wave->state == State::sleeping)
            run(*wave);
    }
    if (count(State::running) + count(State::sleeping) != 0)
        return false;
    if (count(State::at_barrier) != 0) {
        for (const auto& wave : group.waves)
            wave->state = wave->state == State::ended ? State::ended : State::running;
        return false;
    }
    resident_waves_ -= unsigned(group.waves.size());
    std::ranges::move(group.waves, std::back_inserter(spare_waves_));
    return true;
}

void Dispatch::run(Wave& wave) {
    u64 address = 0;
    const Instruction* instruction = nullptr;
    try {
        wave.state = State::running;
        for (unsigned done = 0; done < longest_turn && wave.state == State::running; ++done) {
            address = wave.pc;
            instruction = nullptr;
            instruction = &fetch(address);
            wave.pc += instruction->size;
            if (bit(wave.mode, mode::index_registers) && instruction->is_vector_alu)
                execute_indexed(wave, *instruction);
            else
                (*instruction->semantics)(wave, *instruction);
        }
    } catch (const std::runtime_error& error) {
        const u64 entry = launch_.entry();
        throw std::runtime_error(
            (instruction != nullptr ? "in `" + instruction->text + "` " : "") + "at its entry " +
            (address < entry ? "- " + hex(entry - address) : "+ " + hex(address - entry)) + ": " +
            error.what());
    }
    only_slept_ = only_slept_ && wave.state == State::sleeping;
}

const Instruction& Dispatch::fetch(u64 address) {
    if (address / page_size != current_page_) {
        current_page_ = address / page_size;
        current_code_ = &code_[current_page_];
    }
    const Instruction*& known = (*current_code_)[address % page_size / sizeof(u32)];
    if (known == nullptr) {
        const u64 next = address + sizeof(u32);
        known = &decode(join(memory_->get<u32>(address),
                             memory_->is_mapped(next) ? memory_->get<u32>(next) : 0));
    }
    return *known;
}

} // namespace mi210::shader

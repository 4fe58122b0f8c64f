// SPDX-License-Identifier: MIT
// What each instruction does, by its name in LLVM. Each family has a file of its own.
#pragma once

#include "mi210/shader/instruction.hpp"

#include <unordered_map>

namespace mi210::shader {

using Opcodes = std::unordered_map<std::string, Semantics>;

void add_flow(Opcodes& opcodes);
void add_scalar(Opcodes& opcodes);
void add_integer(Opcodes& opcodes);
void add_real(Opcodes& opcodes);
void add_conversions(Opcodes& opcodes);
void add_comparisons(Opcodes& opcodes);
void add_packed(Opcodes& opcodes);
void add_cross_lane(Opcodes& opcodes);
void add_scalar_memory(Opcodes& opcodes);
void add_flat(Opcodes& opcodes);
void add_lds(Opcodes& opcodes);
void add_buffer(Opcodes& opcodes);
void add_image(Opcodes& opcodes);

inline Opcodes all_opcodes() {
    Opcodes opcodes;
    for (const auto add :
         {add_flow, add_scalar, add_integer, add_real, add_conversions, add_comparisons, add_packed,
          add_cross_lane, add_scalar_memory, add_flat, add_lds, add_buffer, add_image})
        add(opcodes);
    return opcodes;
}

} // namespace mi210::shader

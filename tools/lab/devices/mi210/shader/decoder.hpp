// SPDX-License-Identifier: MIT
#pragma once

#include "mi210/shader/instruction.hpp"

namespace mi210::shader {

/// Decodes the instruction that starts with the low word of `words`. The result lives for ever.
/// Throws with the instruction's text if the model does not have it. Any thread may call this.
const Instruction& decode(u64 words);

} // namespace mi210::shader

// SPDX-License-Identifier: MIT
// Sends the GPU's copy engine a packet with an invalid opcode.
#include "buffer.hpp"
#include "copy_engine.hpp"

int main() { test::CopyEngine(test::open_gpu()).run({0xEE}); }

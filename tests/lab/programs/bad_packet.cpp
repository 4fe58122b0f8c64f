// SPDX-License-Identifier: MIT
// Sends the GPU's copy engine a packet that no SDMA has.
#include "buffer.hpp"
#include "copy_engine.hpp"

int main() { test::CopyEngine(test::open_gpu()).run({0xEE}); }

// SPDX-License-Identifier: MIT
// Usage: amdgpu_read record|unprobed-pages   Prints a register of control_bar.hpp, for a script.
#include "support/mi210.hpp"

#include <iostream>

int main(int argc, char** argv) {
    const char* address = std::getenv("LAB_GPU");
    if (argc != 2 || address == nullptr)
        return 2;
    const test::Mi210 gpu(address);
    if (argv[1] == std::string_view("record"))
        std::cout << gpu.take_record();
    else if (argv[1] == std::string_view("unprobed-pages"))
        std::cout << gpu[mi210::unprobed_pages] << '\n';
    else
        return 2;
}

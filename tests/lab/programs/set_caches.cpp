// SPDX-License-Identifier: MIT
// Usage: amdgpu_set_caches MODE,FLAW...   Changes the caches of the lab's GPU while it runs.
#include "support/mi210.hpp"

#include <mi210/cache_flaws.hpp>

int main(int argc, char** argv) {
    const char* gpu = std::getenv("LAB_GPU");
    if (argc != 2 || gpu == nullptr)
        return 2;
    test::Mi210{gpu}[mi210::cache_flaws] = mi210::parse_cache_flaws(argv[1]);
}

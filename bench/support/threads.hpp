// SPDX-License-Identifier: MIT
#pragma once

#include <ctime>
#include <sched.h>
#include <vector>

namespace bench {

/// The CPUs that this thread may use.
inline std::vector<int> usable_cpus() {
    cpu_set_t set{};
    sched_getaffinity(0, sizeof set, &set);
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
        if (CPU_ISSET(cpu, &set))
            cpus.push_back(cpu);
    return cpus;
}

inline void run_on(int cpu) {
    cpu_set_t set{};
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

inline double thread_cpu_seconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

} // namespace bench

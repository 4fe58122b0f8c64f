// SPDX-License-Identifier: MIT
#pragma once

#include <ctime>
#include <filesystem>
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

/// Binds a thread to a CPU. Thread 0 is the calling one.
inline void run_on(int cpu, pid_t thread = 0) {
    cpu_set_t set{};
    CPU_SET(cpu, &set);
    sched_setaffinity(thread, sizeof set, &set);
}

/// Binds the calling thread to one CPU, and the process's other threads to another.
inline void run_apart_from_other_threads() {
    const std::vector<int> cpus = usable_cpus();
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
        run_on(cpus.back(), std::stoi(task.path().filename()));
    run_on(cpus.front());
}

inline double cpu_seconds(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

inline double thread_cpu_seconds() { return cpu_seconds(CLOCK_THREAD_CPUTIME_ID); }
inline double process_cpu_seconds() { return cpu_seconds(CLOCK_PROCESS_CPUTIME_ID); }

} // namespace bench

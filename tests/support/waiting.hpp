// SPDX-License-Identifier: MIT
// Waits for conditions, so that no test has to order its events by sleeping.
#pragma once

#include <linux/gpup2p.h>
#include <sys/syscall.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

namespace test {

/// Polls for up to 60 s.
inline bool eventually(const std::function<bool()>& condition) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > end)
            return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
}

/// Returns whether a thread of this process comes to sleep in a wait for a marker.
inline bool thread_waits() {
    return eventually([] {
        for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
            long call = -1;
            unsigned long fd = 0;
            unsigned long command = 0;
            std::ifstream(thread.path() / "syscall") >> call >> std::hex >> fd >> command;
            if (call == SYS_ppoll || (call == SYS_ioctl && unsigned(command) == GPUP2P_IOC_WAIT))
                return true;
        }
        return false;
    });
}

} // namespace test

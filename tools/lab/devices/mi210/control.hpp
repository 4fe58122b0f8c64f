// SPDX-License-Identifier: MIT
// Implements the registers that control_bar.hpp defines.
#pragma once

#include "mi210/caches.hpp"
#include "pci_device.hpp"

namespace mi210 {

class Control {
public:
    Control(lab::pci::Host& host, Caches& caches) : host_(host), caches_(caches) {}

    u32 read(u64 offset);
    void write(u64 offset, u32 value);

    [[nodiscard]] bool sdma_is_stalled() const { return host_.now() < stalled_until_; }
    void count_hdp_read() { ++hdp_reads_; }
    void record(const std::string& line);

private:
    lab::pci::Host& host_;
    Caches& caches_;
    std::chrono::nanoseconds stalled_until_ = {};
    u32 hdp_reads_ = 0;
    bool recording_ = false;
    std::string record_;
    std::istringstream taken_;
};

} // namespace mi210

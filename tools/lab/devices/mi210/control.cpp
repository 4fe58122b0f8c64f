// SPDX-License-Identifier: MIT
#include "mi210/control.hpp"

#include "mi210/control_bar.hpp"

#include <utility>

namespace mi210 {

u32 Control::read(u64 offset) {
    u32 value = 0;
    if (offset == hdp_reads) {
        value = hdp_reads_;
    } else if (offset == unprobed_pages) {
        value = caches_.pages_in_l2(MemoryType::cc);
    } else if (offset == take_record) {
        recording_ = true;
        value = u32(record_.size());
        taken_ = std::istringstream(std::exchange(record_, {}));
    } else if (offset == record_data) {
        taken_.read(reinterpret_cast<char*>(&value), sizeof value);
    }
    return value;
}

void Control::write(u64 offset, u32 value) {
    if (offset == stall_sdma)
        stalled_until_ = host_.now() + std::chrono::milliseconds(value);
    else if (offset == cache_flaws)
        caches_.set_flaws(value);
}

void Control::record(const std::string& line) {
    if (recording_)
        record_ += line + '\n';
}

} // namespace mi210

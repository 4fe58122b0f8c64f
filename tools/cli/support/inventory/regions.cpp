// SPDX-License-Identifier: MIT
// Compares the BARs that Linux assigned with those that the device still has. A reset that Linux
// does not know of, such as a new bitstream, clears the device's and leaves Linux's.
#include "machine.hpp"

#include <algorithm>

namespace inventory {

void take_regions(const std::vector<Region>& regions, Function& function) {
    std::vector<Bar> bars;
    for (const Region& region : regions) {
        Bar& bar = bars.emplace_back(region.bar);
        const auto found = std::ranges::find(function.bars, bar.index, &Bar::index);
        const Bar decoded = found != function.bars.end() ? *found : Bar{};
        bar.size = bar.size != 0 ? bar.size : decoded.size;
        bar.largest = std::max(bar.largest, decoded.largest);
        if (bar.address != 0 && decoded.address == 0 && !region.enhanced && function.command_known)
            function.lost_bars = true;
    }
    function.bars = bars;
    function.bars_confirmed = true;
}

void take_regions_alone(const std::vector<Region>& regions, Function& function) {
    function.bars_confirmed = false;
    for (const Region& region : regions) {
        function.bars.push_back(region.bar);
        function.lost_bars = function.lost_bars || region.not_in_register;
        // lspci notices a cleared BAR only if its type bits are 0 too. Where it shows no size, it
        // has taken the address from the register.
        if (region.bar.address != 0 &&
            (region.bar.size == 0 || (!region.wide && !region.bar.prefetchable)))
            function.bars_confirmed = true;
    }
}

} // namespace inventory

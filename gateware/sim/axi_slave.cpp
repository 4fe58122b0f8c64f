// SPDX-License-Identifier: MIT
#include "axi_slave.hpp"

#include <stdexcept>
#include <string>

namespace gateware {

namespace {

void expect(bool holds, const char* rule) {
    if (!holds)
        throw std::runtime_error(std::string("the RTL broke a rule of AXI: ") + rule);
}

} // namespace

void AxiSlave::drive(Inputs& in, std::minstd_rand& random) {
    const auto proceeds = [&] { return stall_percent == 0 || random() % 100 >= stall_percent; };
    in.m_axi_awready = proceeds();
    in.m_axi_wready = proceeds();
    if (in.m_axi_bvalid != 0 && answered_)
        in.m_axi_bvalid = 0;
    answered_ = false;
    if (in.m_axi_bvalid == 0 && !bursts_.empty() && cycle_ >= bursts_.front().due && proceeds()) {
        constexpr unsigned slave_error = 2;
        in.m_axi_bvalid = 1;
        in.m_axi_bresp = deliver(bursts_.front()) ? 0 : slave_error;
    }
}

void AxiSlave::sample(const Inputs& in, const Outputs& out) {
    sample_address(in, out);
    sample_data(in, out);
    join();
    answered_ = in.m_axi_bvalid != 0 && out.m_axi_bready != 0;
    if (answered_)
        bursts_.pop_front();
    ++cycle_;
}

bool AxiSlave::idle() const {
    return unanswered() == 0 && data_.empty() && !stalled_address_ && !stalled_data_;
}

void AxiSlave::sample_address(const Inputs& in, const Outputs& out) {
    const Address address = {out.m_axi_awaddr, out.m_axi_awlen + 1};
    expect(!stalled_address_ || (out.m_axi_awvalid != 0 && address == stalled_address_),
           "an address must not change until awready");
    if (out.m_axi_awvalid == 0)
        return;
    if (!stalled_address_) {
        expect(out.m_axi_awburst == 1 && 1U << out.m_axi_awsize == width_,
               "a PCIe bridge takes only INCR bursts of the full width");
        expect(address.first % 4096 / width_ + address.beats <= 4096 / width_,
               "a burst must not cross a 4 KiB boundary");
        on_offer(address.first);
    }
    stalled_address_.reset();
    if (in.m_axi_awready != 0)
        addresses_.push_back(address);
    else
        stalled_address_ = address;
}

void AxiSlave::sample_data(const Inputs& in, const Outputs& out) {
    const Data data = {out.m_axi_wdata, out.m_axi_wstrb, out.m_axi_wlast != 0};
    expect(!stalled_data_ || (out.m_axi_wvalid != 0 && data == stalled_data_),
           "data must not change until wready");
    stalled_data_.reset();
    if (out.m_axi_wvalid != 0 && in.m_axi_wready != 0)
        data_.push_back(data);
    else if (out.m_axi_wvalid != 0)
        stalled_data_ = data;
}

void AxiSlave::join() {
    while (!addresses_.empty() && data_.size() >= addresses_.front().beats) {
        const auto [first, beats] = addresses_.front();
        const auto end = data_.begin() + static_cast<std::ptrdiff_t>(beats);
        Burst burst = {first - first % width_, {data_.begin(), end}, cycle_ + latency};
        for (const Data& beat : burst.beats)
            expect(beat.last == (&beat == &burst.beats.back()), "wlast must match awlen");
        expect((burst.beats[0].strobes & ((std::uint64_t{1} << first % width_) - 1)) == 0,
               "no strobe may be below the address");
        bursts_.push_back(std::move(burst));
        data_.erase(data_.begin(), end);
        addresses_.pop_front();
    }
}

bool AxiSlave::deliver(const Burst& burst) const {
    bool ok = true;
    std::uint64_t address = burst.address;
    std::vector<std::byte> run;
    const auto flush = [&] {
        if (!run.empty())
            ok &= on_write(address - run.size(), run);
        run.clear();
    };
    for (const Data& beat : burst.beats) {
        for (unsigned lane = 0; lane < width_; ++lane, ++address) {
            if ((beat.strobes >> lane & 1U) != 0)
                run.push_back(beat.bytes[lane]);
            else
                flush();
        }
    }
    flush();
    return ok;
}

} // namespace gateware

// SPDX-License-Identifier: MIT
#include "board.hpp"

#include <algorithm>
#include <stdexcept>

namespace gateware {

Board::Board(std::unique_ptr<Rtl> rtl, unsigned seed)
    : bus(rtl->width()), rtl_(std::move(rtl)), random_(seed) {
    in_.rst = 1;
    for (int cycle = 0; cycle < 16; ++cycle)
        rtl_->cycle(in_);
    in_.rst = 0;
    in_.s_axil_bready = in_.s_axil_rready = 1;
}

void Board::drive_source() {
    if (!frame_)
        frame_ = source();
    if (!frame_ || in_.s_axis_tvalid != 0 || random_() % 100 < source_stall_percent)
        return;
    const std::size_t size = std::min<std::size_t>(frame_->bytes.size() - sent_, width());
    std::copy_n(frame_->bytes.data() + sent_, size, in_.s_axis_tdata.begin());
    in_.s_axis_tkeep = size == 0 ? 0 : ~std::uint64_t{0} >> (64 - size);
    in_.s_axis_tlast = sent_ + size == frame_->bytes.size();
    in_.s_axis_tuser = frame_->damaged && sent_ == 0;
    in_.s_axis_tvalid = 1;
}

Outputs Board::tick() {
    drive_source();
    bus.drive(in_, random_);
    in_.bus_master_enable = bus_master;
    in_.timestamp = 4 * cycle_;
    const Outputs out = rtl_->cycle(in_);
    bus.sample(in_, out);
    ++cycle_;

    if (in_.s_axis_tvalid != 0 && out.s_axis_tready != 0) {
        in_.s_axis_tvalid = 0;
        sent_ = in_.s_axis_tlast != 0 ? 0 : sent_ + width();
        if (sent_ == 0)
            frame_.reset();
    }
    if (out.irq != 0 && in_.irq_ack != 0)
        on_interrupt();
    in_.irq_ack = out.irq != 0 && in_.irq_ack == 0;
    if (out.s_axil_awready != 0)
        in_.s_axil_awvalid = 0;
    if (out.s_axil_wready != 0)
        in_.s_axil_wvalid = 0;
    if (out.s_axil_arready != 0)
        in_.s_axil_arvalid = 0;
    return out;
}

void Board::run(std::uint64_t cycles) {
    while (cycles-- != 0)
        tick();
}

Outputs Board::await(std::uint64_t Outputs::*answer) {
    for (int cycle = 0; cycle < 10'000; ++cycle) {
        if (const Outputs out = tick(); out.*answer != 0)
            return out;
    }
    throw std::runtime_error("the RTL did not answer an AXI-Lite access within 10,000 cycles");
}

std::uint32_t Board::read(std::uint64_t offset) {
    in_.s_axil_araddr = offset;
    in_.s_axil_arvalid = 1;
    return static_cast<std::uint32_t>(await(&Outputs::s_axil_rvalid).s_axil_rdata);
}

bool Board::write(std::uint64_t offset, std::uint32_t value, unsigned strobes) {
    in_.s_axil_awaddr = offset;
    in_.s_axil_wdata = value;
    in_.s_axil_wstrb = strobes;
    in_.s_axil_awvalid = in_.s_axil_wvalid = 1;
    return await(&Outputs::s_axil_bvalid).s_axil_bresp == 0;
}

} // namespace gateware

// SPDX-License-Identifier: MIT
// The ports of gpup2p_writer as plain values, so that one board can drive any width of the RTL.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

namespace gateware {

using Beat = std::array<std::byte, 64>;

// clang-format off
#define GATEWARE_INPUTS(each) \
    each(rst) each(bus_master_enable) each(timestamp) each(irq_ack) \
    each(s_axis_tvalid) each(s_axis_tkeep) each(s_axis_tlast) each(s_axis_tuser) \
    each(s_axil_awvalid) each(s_axil_awaddr) each(s_axil_wvalid) each(s_axil_wdata) \
    each(s_axil_wstrb) each(s_axil_bready) each(s_axil_arvalid) each(s_axil_araddr) \
    each(s_axil_rready) each(m_axi_awready) each(m_axi_wready) each(m_axi_bvalid) each(m_axi_bresp)
#define GATEWARE_OUTPUTS(each) \
    each(irq) each(s_axis_tready) each(s_axil_awready) each(s_axil_wready) each(s_axil_bvalid) \
    each(s_axil_bresp) each(s_axil_arready) each(s_axil_rvalid) each(s_axil_rdata) \
    each(m_axi_awvalid) each(m_axi_awaddr) each(m_axi_awlen) each(m_axi_awsize) \
    each(m_axi_awburst) each(m_axi_wvalid) each(m_axi_wstrb) each(m_axi_wlast) each(m_axi_bready)
// clang-format on
#define GATEWARE_FIELD(name) std::uint64_t name = 0;

struct Inputs {
    GATEWARE_INPUTS(GATEWARE_FIELD)
    Beat s_axis_tdata = {};
};

struct Outputs {
    GATEWARE_OUTPUTS(GATEWARE_FIELD)
    Beat m_axi_wdata = {};
};

class Rtl {
public:
    virtual ~Rtl() = default;
    /// The width of the data path in bytes.
    [[nodiscard]] virtual unsigned width() const = 0;
    /// Runs one clock cycle. Returns the outputs as they were just before its rising edge.
    virtual Outputs cycle(const Inputs& in) = 0;
};

/// `Top` is a class that Verilator has generated.
template <typename Top>
class VerilatedRtl final : public Rtl {
public:
    [[nodiscard]] unsigned width() const override { return sizeof top_.m_axi_wdata; }

    Outputs cycle(const Inputs& in) override {
        static_assert(sizeof top_.m_axi_wdata == sizeof top_.s_axis_tdata &&
                          sizeof top_.m_axi_wdata >= 8 && sizeof top_.m_axi_wdata <= sizeof(Beat),
                      "s_axis_tdata and m_axi_wdata must have one width, from 64 to 512 bits");
#define GATEWARE_SET(name) top_.name = std::remove_reference_t<decltype(top_.name)>(in.name);
        GATEWARE_INPUTS(GATEWARE_SET)
        std::memcpy(static_cast<void*>(&top_.s_axis_tdata), in.s_axis_tdata.data(), width());
        top_.clk = 0;
        top_.eval();

        Outputs out;
#define GATEWARE_GET(name) out.name = top_.name;
        GATEWARE_OUTPUTS(GATEWARE_GET)
        std::memcpy(out.m_axi_wdata.data(), &top_.m_axi_wdata, width());
        top_.clk = 1;
        top_.eval();
        return out;
    }

private:
    Top top_;
};

} // namespace gateware

// SPDX-License-Identifier: MIT
// The ring writer: frames from AXI-Stream go to a ring's slots through AXI4. See docs/gateware.md.
module gpup2p_writer #(
    parameter int DATA_BITS = 256,     // 64, 128, 256 or 512
    parameter int MAX_SLOTS = 64,      // 2 to 96
    parameter int BURST_BYTES = 512,   // a power of two, from 2 to 256 beats and at most 4096
    parameter int BUFFER_BYTES = 8192, // a power of two: at least two bursts, a record and a marker
    parameter int MARKER_BYTES = 4,    // 4, or 64 to pad the marker with zeros
    parameter int PENDING_BITS = 6,    // 2**PENDING_BITS - 1 writes may await their answers
    // Only the proofs change these two, to keep their state small.
    parameter int LENGTH_BITS = 32,
    parameter int COUNT_BITS = 32
) (
    input logic clk,
    input logic rst,  // synchronous and active high

    input  logic        bus_master_enable,  // from the PCIe core's command register
    input  logic [63:0] timestamp,          // copied into a frame's record when the frame begins
    output logic        halted,
    output logic        irq,                // stays high until irq_ack is
    input  logic        irq_ack,

    input  logic                   s_axis_tvalid,
    output logic                   s_axis_tready,
    input  logic [  DATA_BITS-1:0] s_axis_tdata,
    input  logic [DATA_BITS/8-1:0] s_axis_tkeep,   // read only with tlast
    input  logic                   s_axis_tlast,
    input  logic                   s_axis_tuser,   // on any beat, marks the frame as damaged

    input  logic        s_axil_awvalid,
    output logic        s_axil_awready,
    input  logic [12:0] s_axil_awaddr,
    input  logic        s_axil_wvalid,
    output logic        s_axil_wready,
    input  logic [31:0] s_axil_wdata,
    input  logic [ 3:0] s_axil_wstrb,
    output logic        s_axil_bvalid,
    input  logic        s_axil_bready,
    output logic [ 1:0] s_axil_bresp,
    input  logic        s_axil_arvalid,
    output logic        s_axil_arready,
    input  logic [12:0] s_axil_araddr,
    output logic        s_axil_rvalid,
    input  logic        s_axil_rready,
    output logic [31:0] s_axil_rdata,
    output logic [ 1:0] s_axil_rresp,

    output logic                   m_axi_awvalid,
    input  logic                   m_axi_awready,
    output logic [           63:0] m_axi_awaddr,
    output logic [            7:0] m_axi_awlen,
    output logic [            2:0] m_axi_awsize,
    output logic [            1:0] m_axi_awburst,
    output logic [            3:0] m_axi_awcache,
    output logic [            2:0] m_axi_awprot,
    output logic                   m_axi_wvalid,
    input  logic                   m_axi_wready,
    output logic [  DATA_BITS-1:0] m_axi_wdata,
    output logic [DATA_BITS/8-1:0] m_axi_wstrb,
    output logic                   m_axi_wlast,
    input  logic                   m_axi_bvalid,
    output logic                   m_axi_bready,
    input  logic [            1:0] m_axi_bresp
);
  logic command_valid, command_ready, data_valid, data_ready, done, done_error;
  logic [63:0] command_address;
  logic [12:0] command_bytes;
  logic [DATA_BITS-1:0] data;

  gpup2p_core #(
      .DATA_BITS(DATA_BITS),
      .MAX_SLOTS(MAX_SLOTS),
      .BURST_BYTES(BURST_BYTES),
      .BUFFER_BYTES(BUFFER_BYTES),
      .MARKER_BYTES(MARKER_BYTES),
      .PENDING_BITS(PENDING_BITS),
      .LENGTH_BITS(LENGTH_BITS),
      .COUNT_BITS(COUNT_BITS)
  ) core (
      .*
  );

  gpup2p_axi_master #(.DATA_BITS(DATA_BITS)) axi (.*);
endmodule

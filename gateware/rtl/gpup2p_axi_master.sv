// SPDX-License-Identifier: MIT
// Adapts the core's write interface to AXI4. Each command becomes one burst, all with one ID.
module gpup2p_axi_master #(
    parameter int DATA_BITS = 256
) (
    input logic clk,
    input logic rst,

    input  logic                 command_valid,
    output logic                 command_ready,
    input  logic [         63:0] command_address,
    input  logic [         12:0] command_bytes,
    input  logic                 data_valid,
    output logic                 data_ready,
    input  logic [DATA_BITS-1:0] data,
    output logic                 done,
    output logic                 done_error,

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
  localparam int BYTES = DATA_BITS / 8;
  localparam int LANE_BITS = $clog2(BYTES);

  // The address and data channels take a command independently, as AXI requires.
  logic address_taken, data_taken, sending, send;
  logic [7:0] beats_left;
  logic [LANE_BITS-1:0] first_lane, last_lane;
  logic [LANE_BITS+7:0] last_byte;

  assign last_byte =
      (LANE_BITS + 8)'(15'(command_bytes) + 15'(command_address[LANE_BITS-1:0]) - 1'b1);
  assign send = command_valid && !data_taken && (!sending || (data_valid && data_ready && m_axi_wlast));
  assign command_ready = (address_taken || m_axi_awready) && (data_taken || send);

  assign m_axi_awvalid = command_valid && !address_taken;
  assign m_axi_awaddr = command_address;
  assign m_axi_awlen = last_byte[LANE_BITS+:8];
  assign m_axi_awsize = 3'(LANE_BITS);
  assign m_axi_awburst = 2'b01;  // INCR
  assign m_axi_awcache = 4'b0010;  // not bufferable, so that no interconnect answers early
  assign m_axi_awprot = 3'b010;  // unprivileged, non-secure data

  assign m_axi_wvalid = sending && data_valid;
  assign data_ready = sending && m_axi_wready;
  assign m_axi_wdata = data;
  assign m_axi_wlast = beats_left == '0;
  assign m_axi_wstrb = ({BYTES{1'b1}} << first_lane) & ({BYTES{1'b1}} >> (m_axi_wlast ? ~last_lane : '0));

  assign m_axi_bready = 1'b1;
  assign done = m_axi_bvalid;
  assign done_error = m_axi_bresp != 2'b00;

  always_ff @(posedge clk)
    if (send) begin
      beats_left <= m_axi_awlen;
      first_lane <= command_address[LANE_BITS-1:0];
      last_lane  <= last_byte[LANE_BITS-1:0];
    end else if (data_valid && data_ready) begin
      beats_left <= beats_left - 1'b1;
      first_lane <= '0;
    end

  always_ff @(posedge clk)
    if (rst) begin
      address_taken <= 1'b0;
      data_taken <= 1'b0;
      sending <= 1'b0;
    end else begin
      address_taken <= command_valid && !command_ready && (address_taken || m_axi_awready);
      data_taken <= !command_ready && (data_taken || send);
      sending <= send || (sending && !(data_valid && data_ready && m_axi_wlast));
    end
endmodule

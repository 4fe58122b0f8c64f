// SPDX-License-Identifier: MIT
// Turns AXI-Lite into single-cycle register accesses.
module gpup2p_axil (
    input logic clk,
    input logic rst,

    input  logic        s_axil_awvalid,
    output logic        s_axil_awready,
    input  logic        s_axil_wvalid,
    output logic        s_axil_wready,
    input  logic [ 3:0] s_axil_wstrb,
    output logic        s_axil_bvalid,
    input  logic        s_axil_bready,
    output logic [ 1:0] s_axil_bresp,
    input  logic        s_axil_arvalid,
    output logic        s_axil_arready,
    output logic        s_axil_rvalid,
    input  logic        s_axil_rready,
    output logic [31:0] s_axil_rdata,
    output logic [ 1:0] s_axil_rresp,

    output logic        write,     // the address and data are those on the bus
    input  logic        write_ok,
    input  logic [31:0] read_data
);
  localparam logic [1:0] OKAY = 2'b00, SLVERR = 2'b10;

  assign s_axil_wready = s_axil_awready;
  assign write = s_axil_awready && &s_axil_wstrb;
  assign s_axil_arready = !s_axil_rvalid;
  assign s_axil_rresp = OKAY;

  always_ff @(posedge clk) begin
    if (s_axil_awready) s_axil_bresp <= write && write_ok ? OKAY : SLVERR;
    if (s_axil_arready) s_axil_rdata <= read_data;
  end

  always_ff @(posedge clk)
    if (rst) begin
      s_axil_awready <= 1'b0;
      s_axil_bvalid  <= 1'b0;
      s_axil_rvalid  <= 1'b0;
    end else begin
      s_axil_awready <= s_axil_awvalid && s_axil_wvalid && !s_axil_awready && !s_axil_bvalid;
      s_axil_bvalid  <= s_axil_awready || (s_axil_bvalid && !s_axil_bready);
      s_axil_rvalid  <= s_axil_rvalid ? !s_axil_rready : s_axil_arvalid;
    end
endmodule

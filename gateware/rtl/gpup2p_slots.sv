// SPDX-License-Identifier: MIT
// The table of the slots' bus addresses.
module gpup2p_slots #(
    parameter int MAX_SLOTS  = 64,
    parameter int ALIGN_BITS = 9
) (
    input logic clk,
    input logic rst,

    input logic        write,
    input logic [ 6:0] write_slot,
    input logic        write_high,
    input logic [31:0] write_data,

    input  logic [$clog2(MAX_SLOTS)-1:0] slot,
    output logic [        63:ALIGN_BITS] address,
    output logic                         usable    // the address has been set, and is aligned
);
  logic [31:ALIGN_BITS] low[MAX_SLOTS];
  logic [31:0] high[MAX_SLOTS];
  logic [MAX_SLOTS-1:0] aligned;

  logic [$clog2(MAX_SLOTS)-1:0] entry;
  logic store;
  assign entry = write_slot[$clog2(MAX_SLOTS)-1:0];
  assign store = write && write_slot < 7'(MAX_SLOTS);

  always_ff @(posedge clk) begin
    if (store && !write_high) low[entry] <= write_data[31:ALIGN_BITS];
    if (store && write_high) high[entry] <= write_data;
  end

  for (genvar i = 0; i < MAX_SLOTS; i++) begin : g_slot
    always_ff @(posedge clk)
      if (rst) aligned[i] <= 1'b0;
      else if (write && !write_high && write_slot == 7'(i))
        aligned[i] <= write_data[ALIGN_BITS-1:0] == '0;
  end

  assign address = {high[slot], low[slot]};
  assign usable  = aligned[slot];
endmodule

// SPDX-License-Identifier: MIT
// A source of test frames. 32-bit word i of frame n is n * 0x9E3779B9 + i.
module gpup2p_pattern #(
    parameter int DATA_BITS = 256
) (
    input logic        clk,
    input logic        clear,
    input logic [31:0] frame_bytes,
    input logic [31:0] gap_cycles,

    output logic                         valid,
    input  logic                         ready,
    output logic [        DATA_BITS-1:0] data,
    output logic                         last,
    output logic [$clog2(DATA_BITS/8):0] last_bytes  // how many bytes the last beat has
);
  localparam int BYTES = DATA_BITS / 8;
  localparam logic [31:0] STEP = 32'h9E3779B9;

  logic [31:0] first_word, word, left, pause;

  assign valid = pause == '0;
  assign last = left <= 32'(BYTES);
  assign last_bytes = left[$clog2(BYTES):0];
  for (genvar i = 0; i < BYTES / 4; i++) begin : g_word
    assign data[32*i+:32] = word + 32'(i);
  end

  always_ff @(posedge clk)
    if (clear) begin
      first_word <= STEP;
      word <= '0;
      left <= frame_bytes;
      pause <= '0;
    end else if (!valid) begin
      pause <= pause - 1'b1;
    end else if (ready && last) begin
      first_word <= first_word + STEP;
      word <= first_word;
      left <= frame_bytes;
      pause <= gap_cycles;
    end else if (ready) begin
      word <= word + 32'(BYTES / 4);
      left <= left - 32'(BYTES);
    end
endmodule

// SPDX-License-Identifier: MIT
// Selects the AXI-Stream input or the pattern source, and tracks where its frames begin.
module gpup2p_source #(
    parameter int DATA_BITS = 256
) (
    input logic        clk,
    input logic        rst,
    input logic        halted,
    input logic        use_pattern,
    input logic [31:0] pattern_bytes,
    input logic [31:0] pattern_gap,

    input  logic                   s_axis_tvalid,
    output logic                   s_axis_tready,
    input  logic [  DATA_BITS-1:0] s_axis_tdata,
    input  logic [DATA_BITS/8-1:0] s_axis_tkeep,
    input  logic                   s_axis_tlast,
    input  logic                   s_axis_tuser,

    output logic                         valid,
    input  logic                         ready,
    output logic [        DATA_BITS-1:0] data,
    output logic [$clog2(DATA_BITS/8):0] bytes,
    output logic                         first,
    output logic                         last,
    output logic                         damaged
);
  localparam int BYTES = DATA_BITS / 8;
  localparam int COUNT_BITS = $clog2(BYTES) + 1;

  logic pattern_valid, pattern_last, pattern_first, input_first;
  logic [DATA_BITS-1:0] pattern_data;
  logic [COUNT_BITS-1:0] pattern_last_bytes, kept_bytes;

  gpup2p_pattern #(
      .DATA_BITS(DATA_BITS)
  ) pattern (
      .clk,
      .clear(halted),
      .frame_bytes(pattern_bytes),
      .gap_cycles(pattern_gap),
      .valid(pattern_valid),
      .ready,
      .data(pattern_data),
      .last(pattern_last),
      .last_bytes(pattern_last_bytes)
  );

  always_comb begin
    kept_bytes = '0;
    for (int i = 0; i < BYTES; i++) if (s_axis_tkeep[i]) kept_bytes = COUNT_BITS'(i + 1);
  end

  assign s_axis_tready = ready && !use_pattern;
  assign valid = use_pattern ? pattern_valid : s_axis_tvalid;
  assign data = use_pattern ? pattern_data : s_axis_tdata;
  assign first = use_pattern ? pattern_first : input_first;
  assign last = use_pattern ? pattern_last : s_axis_tlast;
  assign bytes = !last ? COUNT_BITS'(BYTES) : use_pattern ? pattern_last_bytes : kept_bytes;
  assign damaged = !use_pattern && s_axis_tuser;

  always_ff @(posedge clk) begin
    if (halted) pattern_first <= 1'b1;
    else if (pattern_valid && ready) pattern_first <= pattern_last;

    if (rst) input_first <= 1'b1;
    else if (s_axis_tvalid && s_axis_tready) input_first <= s_axis_tlast;
  end
endmodule

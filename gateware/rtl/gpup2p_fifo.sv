// SPDX-License-Identifier: MIT
// A synchronous FIFO whose output is registered, so that it can be a block RAM.
module gpup2p_fifo #(
    parameter int WIDTH = 8,
    parameter int DEPTH_BITS = 4
) (
    input logic clk,
    input logic clear,

    input  logic             in_valid,
    output logic             in_ready,
    input  logic [WIDTH-1:0] in_data,

    output logic             out_valid,
    input  logic             out_ready,
    output logic [WIDTH-1:0] out_data
);
  logic [WIDTH-1:0] memory[2**DEPTH_BITS];
  logic [DEPTH_BITS:0] head, tail;
  logic push, fetch;

  assign in_ready = (head ^ tail) != {1'b1, {DEPTH_BITS{1'b0}}};
  assign push = in_valid && in_ready;
  assign fetch = head != tail && (!out_valid || out_ready);

  always_ff @(posedge clk) begin
    if (push) memory[tail[DEPTH_BITS-1:0]] <= in_data;
    if (fetch) out_data <= memory[head[DEPTH_BITS-1:0]];
  end

  always_ff @(posedge clk)
    if (clear) begin
      head <= '0;
      tail <= '0;
      out_valid <= 1'b0;
    end else begin
      if (push) tail <= tail + 1'b1;
      if (fetch) head <= head + 1'b1;
      out_valid <= fetch || (out_valid && !out_ready);
    end
endmodule

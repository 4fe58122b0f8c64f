// SPDX-License-Identifier: MIT
// Starts and halts the core, records why it halted, counts frames and raises the interrupt.
module gpup2p_control (
    input logic clk,
    input logic rst,
    input logic bus_master_enable,

    input logic        start,
    input logic        halt,
    input logic        setup_ok,
    input logic        interrupts,
    input logic [31:0] frame_limit,

    input logic busy,
    input logic bad_slot,
    input logic write_failed,
    input logic marker_done,
    input logic frame_dropped,
    input logic frame_truncated,

    output logic        running,        // new writes may begin
    output logic        halted,         // not running, and every write has been answered
    output logic        bus_error,
    output logic        no_bus_master,
    output logic        bad_setup,
    output logic [31:0] frames,
    output logic [31:0] dropped,
    output logic [31:0] truncated,

    output logic irq,
    input  logic irq_ack
);
  logic begins, finished, drained, frame_done;
  assign begins = halted && start && !halt;
  assign finished = frame_limit != '0 && frames == frame_limit;
  assign drained = !halted && !running && !busy;
  assign frame_done = marker_done && !write_failed;

  always_ff @(posedge clk)
    if (rst) begin
      running <= 1'b0;
      halted  <= 1'b1;
    end else if (begins) begin
      running <= setup_ok && bus_master_enable;
      halted  <= 1'b0;
    end else begin
      // The core stays halted when Bus Master Enable returns, because its slots may be freed by then.
      if (halt || finished || write_failed || bad_slot || !bus_master_enable) running <= 1'b0;
      if (drained) halted <= 1'b1;
    end

  always_ff @(posedge clk)
    if (rst || begins) begin
      bus_error <= 1'b0;
      no_bus_master <= !rst && !bus_master_enable;
      bad_setup <= !rst && !setup_ok;
      frames <= '0;
      dropped <= '0;
      truncated <= '0;
    end else begin
      if (write_failed) bus_error <= 1'b1;
      if (running && !bus_master_enable) no_bus_master <= 1'b1;
      if (running && bad_slot) bad_setup <= 1'b1;
      if (frame_done) frames <= frames + 1'b1;
      if (frame_dropped) dropped <= dropped + 1'b1;
      if (frame_truncated && running) truncated <= truncated + 1'b1;
    end

  always_ff @(posedge clk)
    irq <= !rst && ((interrupts && (frame_done || drained)) || (irq && !irq_ack));
endmodule

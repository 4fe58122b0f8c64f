// SPDX-License-Identifier: MIT
// Gives each write its address, and issues it. A marker waits until every write before it has been
// answered.
module gpup2p_issuer #(
    parameter int BURST_BYTES = 512,
    parameter int MAX_SLOTS = 64,
    parameter int SIZE_BITS = 10,
    parameter int LENGTH_BITS = 32,
    parameter int PENDING_BITS = 6
) (
    input logic         clk,
    input logic         rst,
    input logic         running,
    input logic         halted,
    input logic [  6:0] slot_count,
    input logic [63:12] marker_page,

    input  logic                 write_valid,
    output logic                 write_ready,
    input  logic                 write_is_record,
    input  logic                 write_is_marker,
    input  logic [SIZE_BITS-1:0] write_bytes,

    input logic [LENGTH_BITS-1:$clog2(BURST_BYTES)] write_burst,

    output logic [ $clog2(MAX_SLOTS)-1:0] slot,
    input  logic [63:$clog2(BURST_BYTES)] slot_address,
    input  logic                          slot_usable,

    output logic                 command_valid,
    input  logic                 command_ready,
    output logic [         63:0] command_address,
    output logic [SIZE_BITS-1:0] command_bytes,
    input  logic                 done,

    output logic busy,        // a command has been offered and not yet answered
    output logic bad_slot,
    output logic marker_done
);
  localparam int BURST_BITS = $clog2(BURST_BYTES);
  localparam logic [11:0] FIRST_RECORD = 12'd512;

  logic loaded, is_marker, offered, marker_pending;
  logic [PENDING_BITS-1:0] pending;
  logic accepted, load;

  // A command that has been offered cannot be taken back, even by a halt.
  assign command_valid = offered || (loaded && running && (is_marker ? pending == '0 : ~&pending));
  assign accepted = command_valid && command_ready;
  assign busy = offered || pending != '0;
  assign marker_done = done && marker_pending;

  assign bad_slot = write_valid && !slot_usable;
  assign write_ready = (!loaded || accepted) && slot_usable;
  assign load = write_valid && write_ready;

  always_ff @(posedge clk)
    if (load) begin
      command_bytes <= write_bytes;
      is_marker <= write_is_marker;
      if (write_is_marker) command_address <= {marker_page, 12'b0};
      else if (write_is_record) command_address <= {marker_page, FIRST_RECORD + 12'({slot, 5'b0})};
      else command_address <= {slot_address + (64 - BURST_BITS)'(write_burst), {BURST_BITS{1'b0}}};
    end

  always_ff @(posedge clk)
    if (rst || halted) begin
      loaded <= 1'b0;
      offered <= 1'b0;
      marker_pending <= 1'b0;
      pending <= '0;
      slot <= '0;
    end else begin
      loaded  <= load || (loaded && !accepted);
      offered <= command_valid && !command_ready;
      pending <= pending + PENDING_BITS'(accepted) - PENDING_BITS'(done);
      // Nothing was pending before the marker, so the next answer is its own.
      marker_pending <= (accepted && is_marker) || (marker_pending && !done);
      if (load && write_is_marker) slot <= 7'(slot) + 1'b1 == slot_count ? '0 : slot + 1'b1;
    end
endmodule

// SPDX-License-Identifier: MIT
// The ring writer without its AXI4 adapter. docs/gateware.md specifies the write interface.
//
//   source -> framer -> two FIFOs -> issuer -> commands and data
module gpup2p_core #(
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

    output logic                 command_valid,
    input  logic                 command_ready,
    output logic [         63:0] command_address,
    output logic [         12:0] command_bytes,
    output logic                 data_valid,
    input  logic                 data_ready,
    output logic [DATA_BITS-1:0] data,
    input  logic                 done,
    input  logic                 done_error
);
  localparam int BYTES = DATA_BITS / 8;
  localparam int BURST_BITS = $clog2(BURST_BYTES);
  localparam int SIZE_BITS = (BURST_BITS > 6 ? BURST_BITS : 6) + 1;
  localparam int WRITE_BITS = LENGTH_BITS - BURST_BITS + 2 + SIZE_BITS;
  localparam logic [1:0] FLOW_WAIT = 2'd0, FLOW_FREE = 2'd2;

  if (DATA_BITS != 64 && DATA_BITS != 128 && DATA_BITS != 256 && DATA_BITS != 512) begin : g_width
    $error("DATA_BITS must be 64, 128, 256 or 512");
  end
  if (MAX_SLOTS < 2 || MAX_SLOTS > 96) begin : g_slots
    $error("MAX_SLOTS must be from 2 to 96");
  end
  if (2 ** BURST_BITS != BURST_BYTES || BURST_BYTES < 2 * BYTES || BURST_BYTES > 256 * BYTES ||
      BURST_BYTES > 4096) begin : g_burst
    $error("BURST_BYTES must be a power of two, from 2 to 256 beats and at most 4096");
  end
  if (2 ** $clog2(BUFFER_BYTES) != BUFFER_BYTES || BUFFER_BYTES < 2 * BURST_BYTES ||
      BUFFER_BYTES < MARKER_BYTES) begin : g_buffer
    $error("BUFFER_BYTES must be a power of two, and hold two bursts or a marker");
  end
  if (MARKER_BYTES != 4 && MARKER_BYTES != 64) begin : g_marker
    $error("MARKER_BYTES must be 4 or 64");
  end

  // The registers
  logic write, write_ok, slot_table_write, control_start, control_halt;
  logic mode_pattern, mode_records, mode_interrupt;
  logic [1:0] mode_flow;
  logic [31:0] read_data, slot_count, slot_bytes, marker_low, marker_high, frame_limit;
  logic [31:0] first_count, credit, pattern_bytes, pattern_gap, frames, dropped, truncated;
  logic running, has_credit, status_bus_error, status_no_bus_master, status_bad_setup;

  gpup2p_axil axil (.*);

  gpup2p_registers registers (
      .locked(!halted),
      .write_address(s_axil_awaddr),
      .write_data(s_axil_wdata),
      .read_address(s_axil_araddr),
      .features_data_bytes(8'(BYTES)),
      .features_max_slots(8'(MAX_SLOTS)),
      .features_burst_bytes(16'(BURST_BYTES)),
      .status_halted(halted),
      .status_no_credit(running && !has_credit),
      .*
  );

  // From the source into the FIFOs
  logic in_valid, in_ready, in_first, in_last, in_damaged;
  logic [DATA_BITS-1:0] in_data, beat;
  logic [$clog2(BYTES):0] in_bytes;
  logic beat_valid, beat_room, framed_valid, framed_room, frame_dropped, frame_truncated;
  logic [WRITE_BITS-1:0] framed, queued;  // {burst, is_marker, is_record, bytes}

  gpup2p_source #(
      .DATA_BITS(DATA_BITS)
  ) source (
      .use_pattern(mode_pattern),
      .valid(in_valid),
      .ready(in_ready),
      .data(in_data),
      .bytes(in_bytes),
      .first(in_first),
      .last(in_last),
      .damaged(in_damaged),
      .*
  );

  gpup2p_framer #(
      .DATA_BITS(DATA_BITS),
      .BURST_BYTES(BURST_BYTES),
      .MARKER_BYTES(MARKER_BYTES),
      .SIZE_BITS(SIZE_BITS),
      .LENGTH_BITS(LENGTH_BITS),
      .COUNT_BITS(COUNT_BITS)
  ) framer (
      .waits(mode_flow == FLOW_WAIT),
      .ignores_credit(mode_flow == FLOW_FREE),
      .records(mode_records),
      .slot_count(slot_count[6:0]),
      .slot_bytes(slot_bytes[LENGTH_BITS-1:0]),
      .first_count(first_count[COUNT_BITS-1:0]),
      .credit(credit[COUNT_BITS-1:0]),
      .room(beat_room && framed_room),
      .write_valid(framed_valid),
      .write_burst(framed[WRITE_BITS-1:SIZE_BITS+2]),
      .write_is_marker(framed[SIZE_BITS+1]),
      .write_is_record(framed[SIZE_BITS]),
      .write_bytes(framed[SIZE_BITS-1:0]),
      .dropped(frame_dropped),
      .truncated(frame_truncated),
      .*
  );

  logic queued_valid, queued_ready;

  gpup2p_fifo #(
      .WIDTH(DATA_BITS),
      .DEPTH_BITS($clog2(BUFFER_BYTES / BYTES))
  ) beats (
      .clk,
      .clear(halted),
      .in_valid(beat_valid),
      .in_ready(beat_room),
      .in_data(beat),
      .out_valid(data_valid),
      .out_ready(data_ready),
      .out_data(data)
  );

  gpup2p_fifo #(
      .WIDTH(WRITE_BITS),
      .DEPTH_BITS($clog2(BUFFER_BYTES / BURST_BYTES))
  ) writes (
      .clk,
      .clear(halted),
      .in_valid(framed_valid),
      .in_ready(framed_room),
      .in_data(framed),
      .out_valid(queued_valid),
      .out_ready(queued_ready),
      .out_data(queued)
  );

  // From the FIFOs to the bus
  logic [$clog2(MAX_SLOTS)-1:0] slot;
  logic [63:BURST_BITS] slot_address;
  logic [SIZE_BITS-1:0] issued_bytes;
  logic slot_usable, busy, bad_slot, marker_done;

  gpup2p_slots #(
      .MAX_SLOTS (MAX_SLOTS),
      .ALIGN_BITS(BURST_BITS)
  ) slots (
      .write(slot_table_write),
      .write_slot(s_axil_awaddr[9:3]),
      .write_high(s_axil_awaddr[2]),
      .write_data(s_axil_wdata),
      .address(slot_address),
      .usable(slot_usable),
      .*
  );

  gpup2p_issuer #(
      .BURST_BYTES(BURST_BYTES),
      .MAX_SLOTS(MAX_SLOTS),
      .SIZE_BITS(SIZE_BITS),
      .LENGTH_BITS(LENGTH_BITS),
      .PENDING_BITS(PENDING_BITS)
  ) issuer (
      .slot_count(slot_count[6:0]),
      .marker_page({marker_high, marker_low[31:12]}),
      .write_valid(queued_valid),
      .write_ready(queued_ready),
      .write_burst(queued[WRITE_BITS-1:SIZE_BITS+2]),
      .write_is_marker(queued[SIZE_BITS+1]),
      .write_is_record(queued[SIZE_BITS]),
      .write_bytes(queued[SIZE_BITS-1:0]),
      .command_bytes(issued_bytes),
      .*
  );
  assign command_bytes = 13'(issued_bytes);

  logic setup_ok;
  assign setup_ok = slot_count != '0 && slot_count <= 32'(MAX_SLOTS) && slot_bytes != '0 &&
      marker_low[11:0] == '0 && mode_flow <= FLOW_FREE;

  gpup2p_control control (
      .start(control_start),
      .halt(control_halt),
      .interrupts(mode_interrupt),
      .write_failed(done && done_error),
      .bus_error(status_bus_error),
      .no_bus_master(status_no_bus_master),
      .bad_setup(status_bad_setup),
      .*
  );
endmodule

// SPDX-License-Identifier: MIT
// Admits or drops each frame, and splits it into writes: its bursts, its record and its marker.
//
// A write is announced together with its last beat. Whoever issues it therefore has all of its
// data, and a source that stalls can block neither the bus nor a halt.
module gpup2p_framer #(
    parameter int DATA_BITS = 256,
    parameter int BURST_BYTES = 512,
    parameter int MARKER_BYTES = 4,
    parameter int SIZE_BITS = 10,
    parameter int LENGTH_BITS = 32,
    parameter int COUNT_BITS = 32
) (
    input logic        clk,
    input logic        running,
    input logic        halted,
    input logic [63:0] timestamp,

    // These are constant unless the core is halted, except for the credit.
    input logic                   waits,           // a frame is never dropped
    input logic                   ignores_credit,
    input logic                   records,
    input logic [            6:0] slot_count,
    input logic [LENGTH_BITS-1:0] slot_bytes,
    input logic [           31:0] frame_limit,
    input logic [ COUNT_BITS-1:0] first_count,
    input logic [ COUNT_BITS-1:0] credit,

    input  logic                         in_valid,
    output logic                         in_ready,
    input  logic [        DATA_BITS-1:0] in_data,
    input  logic [$clog2(DATA_BITS/8):0] in_bytes,
    input  logic                         in_first,
    input  logic                         in_last,
    input  logic                         in_damaged,

    // Neither output is valid unless there is room for both.
    input  logic                 room,
    output logic                 beat_valid,
    output logic [DATA_BITS-1:0] beat,
    output logic                 write_valid,
    output logic                 write_is_record,
    output logic                 write_is_marker,
    output logic [SIZE_BITS-1:0] write_bytes,

    output logic [LENGTH_BITS-1:$clog2(BURST_BYTES)] write_burst,  // its number in the frame

    output logic has_credit,
    output logic dropped,    // one pulse for each frame
    output logic truncated   // likewise
);
  localparam int BYTES = DATA_BITS / 8;
  localparam int LANE_BITS = $clog2(BYTES);
  localparam int BURST_BITS = $clog2(BURST_BYTES);
  // The record's last field is the card's own, and is left as it is.
  localparam int RECORD_BYTES = 24;

  typedef enum logic [1:0] {
    BETWEEN,
    FRAME,
    RECORD,
    MARKER
  } state_t;
  state_t state;

  logic [COUNT_BITS-1:0] count;  // the marker's value once every admitted frame is written
  logic [31:0] frames_left;
  logic [LENGTH_BITS-1:0] length;
  logic [63:0] frame_number, began_at;
  logic was_cut, was_damaged;
  logic [2:0] trailer_beat;

  // Between frames, the rest of a frame that was cut, dropped or halted is discarded.
  logic [COUNT_BITS-1:0] in_use;
  logic wanted, admit, discard;
  assign in_use = count - credit;
  assign has_credit = ignores_credit || 32'(in_use) < 32'(slot_count);
  assign wanted = running && (frame_limit == '0 || frames_left != '0);
  assign admit = in_first && wanted && has_credit;
  assign discard = state == BETWEEN && (!in_first || (!admit && !waits));
  assign dropped = discard && in_valid && in_first && wanted;

  // Until a frame's last beat, `length` is a whole number of beats.
  logic slot_ends, cut, frame_ends, take;
  logic [LANE_BITS:0] space, taken;
  logic [BURST_BITS:0] burst_bytes;
  assign slot_ends = length[LENGTH_BITS-1:LANE_BITS] == slot_bytes[LENGTH_BITS-1:LANE_BITS];
  assign space = {1'b0, slot_bytes[LANE_BITS-1:0]};
  assign cut = slot_ends && in_bytes > space;
  assign taken = cut ? space : in_bytes;
  assign frame_ends = in_last || cut;
  assign burst_bytes = {1'b0, length[BURST_BITS-1:0]} + (BURST_BITS + 1)'(taken);
  assign take = state == FRAME && in_valid && room;
  assign in_ready = discard || (state == FRAME && room);
  assign truncated = take && cut;
  assign write_burst = length[LENGTH_BITS-1:BURST_BITS];

  // A 512-bit beat has the record in both halves, because odd slots have theirs in the upper one.
  logic [255:0] record;
  logic [511:0] trailer;
  logic trailer_ends;
  assign record = {64'b0, 30'b0, was_cut, was_damaged, 32'(length), began_at, frame_number};
  assign trailer = write_is_record ? {record, record} : 512'(count);
  assign write_is_record = state == RECORD;
  assign write_is_marker = state == MARKER;
  assign trailer_ends =
      trailer_beat == (write_is_record ? 3'((RECORD_BYTES - 1) / BYTES)
                                       : 3'((MARKER_BYTES - 1) / BYTES));

  always_comb
    if (write_is_record || write_is_marker) begin
      beat_valid = room;
      beat = trailer[DATA_BITS*(32'(trailer_beat)%(512/DATA_BITS))+:DATA_BITS];
      write_valid = room && trailer_ends;
      write_bytes = write_is_record ? SIZE_BITS'(RECORD_BYTES) : SIZE_BITS'(MARKER_BYTES);
    end else begin
      beat_valid = take && taken != '0;
      beat = in_data;
      write_valid = take && (frame_ends ? burst_bytes != '0 : burst_bytes[BURST_BITS]);
      write_bytes = SIZE_BITS'(burst_bytes);
    end

  always_ff @(posedge clk)
    if (halted) begin
      state <= BETWEEN;
      count <= first_count;
      frames_left <= frame_limit;
      frame_number <= '0;
      trailer_beat <= '0;
    end else begin
      if (dropped || (write_is_marker && write_valid)) frame_number <= frame_number + 1'b1;
      case (state)
        BETWEEN:
        if (in_valid && admit) begin
          state <= FRAME;
          count <= count + 1'b1;
          frames_left <= frames_left - 1'b1;
          length <= '0;
          began_at <= timestamp;
          was_damaged <= 1'b0;
        end
        FRAME:
        if (take) begin
          length <= length + LENGTH_BITS'(taken);
          was_cut <= cut;
          if (in_damaged) was_damaged <= 1'b1;
          if (frame_ends) state <= records ? RECORD : MARKER;
        end
        default:
        if (room) begin
          trailer_beat <= trailer_ends ? '0 : trailer_beat + 1'b1;
          if (trailer_ends) state <= write_is_record ? MARKER : BETWEEN;
        end
      endcase
    end
endmodule

// SPDX-License-Identifier: MIT
// Generated from gateware/registers.toml by `make docs`. Do not edit.
module gpup2p_registers (
    input logic clk,
    input logic rst,
    input logic locked,
    input logic write,
    input logic [12:0] write_address,
    input logic [31:0] write_data,
    output logic write_ok,
    input logic [12:0] read_address,
    output logic [31:0] read_data,
    input logic [7:0] features_data_bytes,
    input logic [7:0] features_max_slots,
    input logic [15:0] features_burst_bytes,
    output logic [0:0] control_start,
    output logic [0:0] control_halt,
    input logic [0:0] status_halted,
    input logic [0:0] status_bus_error,
    input logic [0:0] status_no_bus_master,
    input logic [0:0] status_bad_setup,
    input logic [0:0] status_no_credit,
    output logic [1:0] mode_flow,
    output logic [0:0] mode_pattern,
    output logic [0:0] mode_records,
    output logic [0:0] mode_interrupt,
    output logic [31:0] slot_count,
    output logic [31:0] slot_bytes,
    output logic [31:0] first_count,
    output logic [31:0] marker_low,
    output logic [31:0] marker_high,
    output logic [31:0] frame_limit,
    output logic [31:0] pattern_bytes,
    output logic [31:0] pattern_gap,
    input logic [31:0] frames,
    input logic [31:0] dropped,
    input logic [31:0] truncated,
    output logic slot_table_write,
    output logic [31:0] credit
);
  assign write_ok =
      (write_address == 13'h8) ||
      (write_address == 13'h10 && !locked) ||
      (write_address == 13'h14 && !locked) ||
      (write_address == 13'h18 && !locked) ||
      (write_address == 13'h1c && !locked) ||
      (write_address == 13'h20 && !locked) ||
      (write_address == 13'h24 && !locked) ||
      (write_address == 13'h28 && !locked) ||
      (write_address == 13'h2c && !locked) ||
      (write_address == 13'h30 && !locked) ||
      ((write_address & ~13'h3fc) == 13'h400 && !locked) ||
      (write_address == 13'h1000);

  assign control_start = write && write_address == 13'h8 && write_data[0+:1];
  assign control_halt = write && write_address == 13'h8 && write_data[1+:1];
  always_ff @(posedge clk)
    if (rst) begin
      mode_flow <= '0;
      mode_pattern <= '0;
      mode_records <= '0;
      mode_interrupt <= '0;
    end else if (write && write_address == 13'h10 && !locked) begin
      mode_flow <= write_data[0+:2];
      mode_pattern <= write_data[2+:1];
      mode_records <= write_data[3+:1];
      mode_interrupt <= write_data[4+:1];
    end
  always_ff @(posedge clk)
    if (rst) begin
      slot_count <= '0;
    end else if (write && write_address == 13'h14 && !locked) begin
      slot_count <= write_data[0+:32];
    end
  always_ff @(posedge clk)
    if (rst) begin
      slot_bytes <= '0;
    end else if (write && write_address == 13'h18 && !locked) begin
      slot_bytes <= write_data[0+:32];
    end
  always_ff @(posedge clk)
    if (rst) begin
      first_count <= '0;
    end else if (write && write_address == 13'h1c && !locked) begin
      first_count <= write_data[0+:32];
    end
  always_ff @(posedge clk)
    if (rst) begin
      marker_low <= '0;
    end else if (write && write_address == 13'h20 && !locked) begin
      marker_low <= write_data[0+:32];
    end
  always_ff @(posedge clk)
    if (rst) begin
      marker_high <= '0;
    end else if (write && write_address == 13'h24 && !locked) begin
      marker_high <= write_data[0+:32];
    end
  always_ff @(posedge clk)
    if (rst) begin
      frame_limit <= '0;
    end else if (write && write_address == 13'h28 && !locked) begin
      frame_limit <= write_data[0+:32];
    end
  always_ff @(posedge clk)
    if (rst) begin
      pattern_bytes <= '0;
    end else if (write && write_address == 13'h2c && !locked) begin
      pattern_bytes <= write_data[0+:32];
    end
  always_ff @(posedge clk)
    if (rst) begin
      pattern_gap <= '0;
    end else if (write && write_address == 13'h30 && !locked) begin
      pattern_gap <= write_data[0+:32];
    end
  assign slot_table_write = write && (write_address & ~13'h3fc) == 13'h400 && !locked;
  always_ff @(posedge clk)
    if (rst) begin
      credit <= '0;
    end else if (write && write_address == 13'h1000) begin
      credit <= write_data[0+:32];
    end

  always_comb begin
    read_data = '0;
    case (read_address)
      13'h0: read_data = 32'h57503250;
      13'h4: begin
        read_data[0+:8] = features_data_bytes;
        read_data[8+:8] = features_max_slots;
        read_data[16+:16] = features_burst_bytes;
      end
      13'hc: begin
        read_data[0+:1] = status_halted;
        read_data[1+:1] = status_bus_error;
        read_data[2+:1] = status_no_bus_master;
        read_data[3+:1] = status_bad_setup;
        read_data[4+:1] = status_no_credit;
      end
      13'h10: begin
        read_data[0+:2] = mode_flow;
        read_data[2+:1] = mode_pattern;
        read_data[3+:1] = mode_records;
        read_data[4+:1] = mode_interrupt;
      end
      13'h14: begin
        read_data[0+:32] = slot_count;
      end
      13'h18: begin
        read_data[0+:32] = slot_bytes;
      end
      13'h1c: begin
        read_data[0+:32] = first_count;
      end
      13'h20: begin
        read_data[0+:32] = marker_low;
      end
      13'h24: begin
        read_data[0+:32] = marker_high;
      end
      13'h28: begin
        read_data[0+:32] = frame_limit;
      end
      13'h2c: begin
        read_data[0+:32] = pattern_bytes;
      end
      13'h30: begin
        read_data[0+:32] = pattern_gap;
      end
      13'h40: begin
        read_data[0+:32] = frames;
      end
      13'h44: begin
        read_data[0+:32] = dropped;
      end
      13'h48: begin
        read_data[0+:32] = truncated;
      end
      13'h1000: begin
        read_data[0+:32] = credit;
      end
      default: ;
    endcase
  end
endmodule

// SPDX-License-Identifier: MIT
// The ring writer in an environment that may do anything legal, with one property to prove.
//
// Every input of this module is chosen freely in each cycle. The core is small, so that the solver
// can reach a full FIFO, the ring's last slot and the marker's wraparound.
module bench (
    input logic clk,
    input logic bus_master_enable, irq_ack,
    input logic s_axis_tvalid, s_axis_tlast, s_axis_tuser,
    input logic [63:0] s_axis_tdata, timestamp,
    input logic [7:0] s_axis_tkeep,
    input logic s_axil_awvalid, s_axil_wvalid, s_axil_bready, s_axil_arvalid, s_axil_rready,
    input logic [12:0] s_axil_awaddr, s_axil_araddr,
    input logic [3:0] s_axil_wstrb,
    input logic [7:0] value,
    input logic m_axi_awready, m_axi_wready, answers,
    input logic [1:0] m_axi_bresp
);
  `include "offsets.svh"
  // Slots are below 256, so they never overlap the marker's page.
  localparam logic [63:0] MARKER = 64'h1000;

  // Yosys connects each of these to the core's signal of the same name.
  (* hierconn *) wire \writer.data_valid , \writer.core.framed_valid , \writer.core.queued_valid ;
  (* hierconn *) wire \writer.core.issuer.load , \writer.core.issuer.loaded , \writer.core.issuer.offered ;
  (* hierconn *) wire [1:0] \writer.core.writes.head , \writer.core.writes.tail ;
  (* hierconn *) wire [10:0] \writer.core.writes.memory[0] , \writer.core.writes.memory[1] ;
  (* hierconn *) wire [1:0] \writer.core.framer.state , \writer.core.framer.count ;
  (* hierconn *) wire [5:0] \writer.core.framer.length ;
  (* hierconn *) wire [10:0] \writer.core.framed , \writer.core.queued ;
  (* hierconn *) wire [12:0] \writer.command_bytes ;

  logic rst = 1'b1;
  always_ff @(posedge clk) rst <= 1'b0;

  logic halted, irq, s_axis_tready;
  logic s_axil_awready, s_axil_wready, s_axil_bvalid, s_axil_arready, s_axil_rvalid;
  logic [1:0] s_axil_bresp, s_axil_rresp, m_axi_awburst;
  logic [31:0] s_axil_wdata, s_axil_rdata;
  logic m_axi_awvalid, m_axi_wvalid, m_axi_wlast, m_axi_bvalid, m_axi_bready;
  logic [63:0] m_axi_awaddr, m_axi_wdata;
  logic [7:0] m_axi_awlen, m_axi_wstrb;
  logic [2:0] m_axi_awsize, m_axi_awprot;
  logic [3:0] m_axi_awcache;

  gpup2p_writer #(
      .DATA_BITS(64),
      .MAX_SLOTS(2),
      .BURST_BYTES(16),
      .BUFFER_BYTES(32),
      .PENDING_BITS(2),
      .LENGTH_BITS(6),
      .COUNT_BITS(2)
  ) writer (
      .*
  );

  // The host writes any register at any time, but only with small values.
  always_comb
    case (s_axil_awaddr)
      MARKER_LOW: s_axil_wdata = MARKER[31:0];
      SLOT_TABLE, SLOT_TABLE + 13'd8: s_axil_wdata = 32'(value[6:0]);
      SLOT_BYTES, PATTERN_BYTES: s_axil_wdata = 32'(value[5:0]);
      MODE: s_axil_wdata = 32'(value[4:0]);
      FIRST_COUNT, CREDIT, CONTROL, SLOT_COUNT, PATTERN_GAP: s_axil_wdata = 32'(value[1:0]);
      default: s_axil_wdata = '0;
    endcase

  logic address_waits, data_waits;
  always_ff @(posedge clk) begin
    address_waits <= !rst && s_axil_awvalid && !s_axil_awready;
    data_waits <= !rst && s_axil_wvalid && !s_axil_wready;
  end
  always_comb begin
    if (!rst && address_waits) assume (s_axil_awvalid);
    if (!rst && data_waits) assume (s_axil_wvalid);
  end

  // What the host has asked for. Setup registers change only while the core is halted.
  logic written, starts, marker_set;
  logic [1:0] flow, slot_count;
  logic pattern;
  logic [5:0] slot_bytes;
  logic [1:0] first_count, credit;
  logic [6:0] slot_0, slot_1;
  assign written = !rst && s_axil_awvalid && s_axil_awready && &s_axil_wstrb;
  assign starts = written && halted && s_axil_awaddr == CONTROL && value[1:0] == 2'b01;
  always_ff @(posedge clk)
    if (rst) {flow, pattern, slot_count, slot_bytes, first_count, credit, marker_set} <= '0;
    else if (written && s_axil_awaddr == CREDIT) credit <= value[1:0];
    else if (written && halted)
      case (s_axil_awaddr)
        MODE: {pattern, flow} <= value[2:0];
        SLOT_COUNT: slot_count <= value[1:0];
        SLOT_BYTES: slot_bytes <= value[5:0];
        FIRST_COUNT: first_count <= value[1:0];
        MARKER_LOW: marker_set <= 1'b1;
        SLOT_TABLE: slot_0 <= value[6:0];
        SLOT_TABLE + 13'd8: slot_1 <= value[6:0];
        default: ;
      endcase

  always_comb if (starts) assume (marker_set);

  // The bus answers a burst at any time after both its address and its last beat.
  logic [2:0] addresses, bursts;
  logic stalled, offers, address_moves, burst_ends, is_marker, is_data;
  assign address_moves = m_axi_awvalid && m_axi_awready;
  assign burst_ends = m_axi_wvalid && m_axi_wready && m_axi_wlast;
  assign m_axi_bvalid = !rst && answers && addresses != '0 && bursts != '0;
  assign offers = !rst && m_axi_awvalid && !stalled;
  assign is_marker = m_axi_awaddr == MARKER;
  assign is_data = m_axi_awaddr[63:12] != MARKER[63:12];
  always_ff @(posedge clk) begin
    stalled <= !rst && m_axi_awvalid && !m_axi_awready;
    addresses <= rst ? '0 : addresses + 3'(address_moves) - 3'(m_axi_bvalid);
    bursts <= rst ? '0 : bursts + 3'(burst_ends) - 3'(m_axi_bvalid);
  end

  // The frame that the next write belongs to: the marker's value before it, and its slot.
  logic [1:0] count;
  logic slot;
  always_ff @(posedge clk)
    if (rst || halted) {count, slot} <= {first_count, 1'b0};
    else if (offers && is_marker) {count, slot} <= {count + 2'd1, !slot && slot_count == 2'd2};

  // The writes that the framer announces to the FIFO, and the length of the one on the bus.
  logic announces, announces_marker, announces_data;
  logic [1:0] framer_state;
  logic [4:0] announced_bytes;
  logic [12:0] command_bytes;
  assign announces = !rst && !halted && \writer.core.framed_valid ;
  assign announces_marker = \writer.core.framed [8];
  assign announces_data = \writer.core.framed [8:7] == '0;
  assign announced_bytes = \writer.core.framed [4:0];
  assign framer_state = \writer.core.framer.state ;
  assign command_bytes = \writer.command_bytes ;

  // The property drives `holds`. Its first failure would follow cycles in which it held, so assuming
  // that loses nothing, and it lets the solver use the property's lemmas.
  logic holds, held = 1'b1;
  `include "property.svh"
  always_ff @(posedge clk) held <= rst || holds;
  always_comb begin
    assume (held);
    assert (rst || holds);
  end
endmodule

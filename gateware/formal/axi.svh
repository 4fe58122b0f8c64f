// SPDX-License-Identifier: MIT
// AXI's handshake rules, on the master and on the register port.
// cut: framer.has_credit
logic beat_waits, response_waits, read_data_waits, write_open, read_open;
logic [63:0] was_awaddr;
logic was_wdata, was_rdata;  // one bit each, as the others take the same path
logic [7:0] was_awlen, was_wstrb;
logic [1:0] was_bresp;
logic was_wlast;
always_ff @(posedge clk) begin
  beat_waits <= !rst && m_axi_wvalid && !m_axi_wready;
  response_waits <= !rst && s_axil_bvalid && !s_axil_bready;
  read_data_waits <= !rst && s_axil_rvalid && !s_axil_rready;
  write_open <= !rst && ((s_axil_awvalid && s_axil_awready) || (write_open && !s_axil_bready));
  read_open <= !rst && ((s_axil_arvalid && s_axil_arready) || (read_open && !s_axil_rready));
  {was_awaddr, was_awlen} <= {m_axi_awaddr, m_axi_awlen};
  {was_wdata, was_wstrb, was_wlast} <= {m_axi_wdata[0], m_axi_wstrb, m_axi_wlast};
  {was_bresp, was_rdata} <= {s_axil_bresp, s_axil_rdata[0]};
end

// The beats that follow the one on the data channel, and the length of the next burst.
logic [1:0] current, following, open_bursts, staying;
assign staying = open_bursts - 2'(burst_ends);
always_ff @(posedge clk) begin
  open_bursts <= rst ? '0 : staying + 2'(offers);
  if (offers) following <= m_axi_awlen[1:0];
  if (staying == '0) current <= m_axi_awlen[1:0];
  else if (burst_ends) current <= following;
  else if (m_axi_wvalid && m_axi_wready) current <= current - 1'b1;
end

logic address_ok, data_ok, registers_ok;
assign address_ok =
    (!stalled || (m_axi_awvalid && {was_awaddr, was_awlen} == {m_axi_awaddr, m_axi_awlen})) &&
    (!m_axi_awvalid || (m_axi_awlen < 8'd4 && 10'(m_axi_awaddr[11:3]) + 10'(m_axi_awlen) < 10'd512));

// An offered burst's data is sent whether or not its address has been taken.
assign data_ok = open_bursts != 2'd3 && m_axi_wvalid == (open_bursts != '0 && \writer.data_valid ) &&
    (!m_axi_wvalid || m_axi_wlast == (current == '0)) &&
    (!beat_waits || (m_axi_wvalid &&
                     {was_wdata, was_wstrb, was_wlast} == {m_axi_wdata[0], m_axi_wstrb, m_axi_wlast}));

assign registers_ok = s_axil_bvalid == write_open && s_axil_rvalid == read_open &&
    s_axil_awready == s_axil_wready && !(s_axil_awready && write_open) && !(s_axil_arready && read_open) &&
    (!response_waits || was_bresp == s_axil_bresp) && (!read_data_waits || was_rdata == s_axil_rdata[0]);

assign holds = address_ok && data_ok && registers_ok;

// SPDX-License-Identifier: MIT
// A burst's strobes are set for exactly the bytes of its write.
// cut: framer.has_credit

// The bytes that are left of the burst on the data channel, and those of the burst after it.
logic [4:0] current, following;
logic [1:0] open_bursts, staying;
assign staying = open_bursts - 2'(burst_ends);
always_ff @(posedge clk) begin
  open_bursts <= rst ? '0 : staying + 2'(offers);
  if (offers) following <= command_bytes[4:0];
  if (staying == '0) current <= command_bytes[4:0];
  else if (burst_ends) current <= following;
  else if (m_axi_wvalid && m_axi_wready) current <= current - 5'd8;
end

assign holds = open_bursts != 2'd3 && (!offers || (m_axi_awaddr[2:0] == '0 && command_bytes < 13'd32)) &&
    (!m_axi_wvalid || (open_bursts != '0 && m_axi_wstrb == ~(8'hFF << current) &&
                       m_axi_wlast == (current <= 5'd8)));

// SPDX-License-Identifier: MIT
// Every strobed byte is in the frame's slot, in that slot's record, or in the marker.
// cut: framer.has_credit
logic [7:0] base, room;
logic is_record;
assign base = 8'(slot ? slot_1 : slot_0);
assign is_record = m_axi_awaddr == MARKER + 64'd512 + 64'({slot, 5'b0});
assign room = is_marker ? 8'd4 : is_record ? 8'd32 : base + 8'(slot_bytes) - m_axi_awaddr[7:0];

always_comb
  if (offers && !is_marker && !is_record)
    assert (m_axi_awaddr >= 64'(base) && m_axi_awaddr < 64'(base + 8'(slot_bytes)) &&
            m_axi_awaddr[2:0] == '0);

// How many bytes the burst on the data channel may still write, and the one after it. No burst has
// more than three beats, so a larger room need not be counted.
logic [4:0] current, following, offered;
logic [1:0] open_bursts, staying;
assign offered = room > 8'd24 ? 5'd24 : room[4:0];
assign staying = open_bursts - 2'(burst_ends);
always_ff @(posedge clk) begin
  open_bursts <= rst ? '0 : staying + 2'(offers);
  if (offers) following <= offered;
  if (staying == '0) current <= offered;
  else if (burst_ends) current <= following;
  else if (m_axi_wvalid && m_axi_wready) current <= current > 5'd8 ? current - 5'd8 : '0;
end

always_comb
  if (!rst) begin
    assert (open_bursts != 2'd3);
    if (m_axi_wvalid) assert (open_bursts != '0 && m_axi_wstrb >> current == '0);
  end

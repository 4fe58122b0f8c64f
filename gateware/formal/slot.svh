// SPDX-License-Identifier: MIT
// Every write is within the frame's slot, that slot's record, or the marker. The proof "strobes"
// shows that a burst writes only the bytes of its write.
// cut: framer.has_credit framer.room source.valid source.first
logic [7:0] base;
logic is_record, in_slot;
assign base = 8'(slot ? slot_1 : slot_0);
assign is_record = m_axi_awaddr == MARKER + 64'd512 + 64'({slot, 5'b0});
logic [1:0] burst;
always_ff @(posedge clk) if (\writer.core.issuer.load ) burst <= \writer.core.queued [10:9];
assign in_slot = m_axi_awaddr == 64'(base) + 64'({burst, 4'b0}) &&
    13'({burst, 4'b0}) + command_bytes <= 13'(slot_bytes);

assign holds = !m_axi_awvalid ||
    (is_marker ? command_bytes == 13'd4 : is_record ? command_bytes <= 13'd32 : in_slot);

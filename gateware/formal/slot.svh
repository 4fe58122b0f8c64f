// SPDX-License-Identifier: MIT
// The framer announces only writes that fit a slot, a record or a marker. Each write on the bus has
// the address and length that it had at the FIFO's output, in the right slot.
// cut: framer.has_credit framer.room source.valid source.first
logic fits;
assign fits = announces_marker ? \writer.core.framed [6:0] == 7'd4 :
    !announces_data ? \writer.core.framed [6:0] <= 7'd32 :
    8'({\writer.core.framed [10:9], 4'b0}) + 8'(\writer.core.framed [6:0]) <= 8'(slot_bytes);

logic [10:0] loaded;
logic [63:0] address;
always_ff @(posedge clk) if (\writer.core.issuer.load ) loaded <= \writer.core.queued ;
assign address = loaded[8] ? MARKER : loaded[7] ? MARKER + 64'd512 + 64'({slot, 5'b0}) :
    64'(slot ? slot_1 : slot_0) + 64'({loaded[10:9], 4'b0});

assign holds = (!announces || fits) &&
    (!offers || (m_axi_awaddr == address && command_bytes == 13'(loaded[6:0])));

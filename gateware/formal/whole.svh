// SPDX-License-Identifier: MIT
// The framer announces a marker only after writes for as many bytes as came in and fit the slot. The
// proof "order" shows that they are offered in that order.
// cut: framer.has_credit framer.room source.pattern_valid source.pattern_last source.pattern_last_bytes
logic at_boundary;
logic [3:0] beat_bytes;
logic [5:0] bytes_in, bytes_out;
logic [6:0] sum;
always_comb begin
  beat_bytes = '0;
  for (int i = 0; i < 8; i++) if (s_axis_tkeep[i] || !s_axis_tlast) beat_bytes = 4'(i + 1);
end
assign sum = (at_boundary ? '0 : 7'(bytes_in)) + 7'(beat_bytes);
always_ff @(posedge clk) begin
  if (rst) at_boundary <= 1'b1;
  else if (s_axis_tvalid && s_axis_tready) at_boundary <= s_axis_tlast;
  if (s_axis_tvalid && s_axis_tready) bytes_in <= sum > 7'(slot_bytes) ? slot_bytes : sum[5:0];
  if (rst || halted || (announces && announces_marker)) bytes_out <= '0;
  else if (announces && announces_data) bytes_out <= bytes_out + 6'(announced_bytes);
end

logic lemma;
assign lemma = framer_state == 2'd0 ? bytes_out == '0 :
    framer_state != 2'd1 ? bytes_out == bytes_in :
    bytes_out == {\writer.core.framer.length [5:4], 4'b0} && \writer.core.framer.length [2:0] == '0 &&
    \writer.core.framer.length <= slot_bytes && \writer.core.framer.length == (at_boundary ? '0 : bytes_in);
assign holds = halted || pattern || (lemma && (!(announces && announces_marker) || bytes_out == bytes_in));

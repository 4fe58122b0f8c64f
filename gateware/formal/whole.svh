// SPDX-License-Identifier: MIT
// Before its marker, a frame has as many beats on the bus as it had at the input and fit its slot.
// The solver picks the frame, among those that wait for credit.
// cut: framer.has_credit
logic at_boundary, aligned, watching_input, watching_output, watched;
logic [1:0] input_count;
logic [3:0] beats_in, beats_out;
logic beat_moves, picks;
assign beat_moves = !rst && s_axis_tvalid && s_axis_tready;
assign picks = !halted && aligned && !watched && at_boundary && beat_moves && s_axis_tuser;

always_ff @(posedge clk) begin
  at_boundary <= rst || (beat_moves ? s_axis_tlast : at_boundary);
  if (rst || halted) begin
    aligned <= !rst && at_boundary && !beat_moves && flow == 2'd0 && !pattern;
    input_count <= first_count;
    {watched, watching_input, beats_in, beats_out} <= '0;
  end else begin
    if (beat_moves && s_axis_tlast && !watched && !picks) input_count <= input_count + 1'b1;
    if (picks) watched <= 1'b1;
    if (beat_moves && (picks || watching_input)) begin
      watching_input <= !s_axis_tlast;
      if ((!s_axis_tlast || s_axis_tkeep != '0) && {beats_in, 3'b0} < 7'(slot_bytes))
        beats_in <= beats_in + 1'b1;
    end
    if (offers && watching_output && is_data) beats_out <= beats_out + m_axi_awlen[3:0] + 1'b1;
    if (offers && watching_output && is_marker) aligned <= 1'b0;
  end
end
assign watching_output = aligned && watched && count == input_count;

always_comb if (offers && is_marker && watching_output) assert (beats_out == beats_in);

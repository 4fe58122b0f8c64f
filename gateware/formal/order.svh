// SPDX-License-Identifier: MIT
// Each write that the framer announces is offered in its turn: none is lost, added, or passed by a
// marker.
// cut: framer.has_credit framer.cut framer.taken framer.burst_bytes framer.write_bytes
// cut: framer.write_burst source.valid source.last source.first

// The solver picks one write, by the otherwise unrelated input irq_ack.
logic picked, checked, picked_marker;
logic [2:0] ahead;
always_ff @(posedge clk)
  if (rst || halted) begin
    {picked, checked, ahead} <= '0;
  end else if (!picked) begin
    picked <= announces && irq_ack;
    ahead <= ahead + 3'(announces && !irq_ack) - 3'(offers);
    picked_marker <= announces_marker;
  end else if (offers) begin
    if (ahead == '0) checked <= 1'b1;
    else ahead <= ahead - 1'b1;
  end

assign holds = !(offers && picked && !checked && ahead == '0) || is_marker == picked_marker;

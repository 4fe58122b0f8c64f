// SPDX-License-Identifier: MIT
// Each write that the framer announces is offered in its turn, unchanged. With "slot" and "whole",
// which are about the announced writes, this shows the same of the writes on the bus.
// cut: framer.has_credit framer.cut framer.taken framer.burst_bytes source.valid source.last
// cut: source.first beats.in_ready beats.out_valid

// The solver picks one write, by the otherwise unrelated input irq_ack.
logic picked, checked;
logic [10:0] write, loaded;
logic [2:0] ahead;
always_ff @(posedge clk) begin
  if (\writer.core.issuer.load ) loaded <= \writer.core.queued ;
  if (!picked) write <= \writer.core.framed ;
  if (rst || halted) begin
    {picked, checked, ahead} <= '0;
  end else if (!picked) begin
    picked <= announces && irq_ack;
    ahead <= ahead + 3'(announces && !irq_ack) - 3'(offers);
  end else if (offers && !checked) begin
    checked <= ahead == '0;
    ahead <= ahead - 1'b1;
  end
end

// A lemma on where the writes are: in the issuer, at the FIFO's output, and in its memory.
logic in_issuer, at_output, lemma;
logic [1:0] stored;
logic [2:0] place;
logic [10:0] found;
assign in_issuer = \writer.core.issuer.loaded && !\writer.core.issuer.offered ;
assign at_output = \writer.core.queued_valid ;
assign stored = \writer.core.writes.tail - \writer.core.writes.head ;
assign place = ahead - 3'(in_issuer) - 3'(at_output);
assign found = in_issuer && ahead == '0 ? loaded :
    at_output && ahead == 3'(in_issuer) ? \writer.core.queued :
    place[0] ^ \writer.core.writes.head [0] ? \writer.core.writes.memory[1] : \writer.core.writes.memory[0] ;
assign lemma = stored != 2'd3 && (!picked ? place == 3'(stored) :
    checked || (ahead < 3'(in_issuer) + 3'(at_output) + 3'(stored) && found == write));

assign holds = halted || (lemma && (!(offers && picked && !checked && ahead == '0) || loaded == write));

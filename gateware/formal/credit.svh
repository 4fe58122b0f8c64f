// SPDX-License-Identifier: MIT
// Unless the core runs free, no write of a frame is offered without credit for that frame.
// cut: framer.cut framer.taken framer.burst_bytes framer.write_bytes
// cut: source.pattern_valid source.pattern_last source.pattern_last_bytes
logic [1:0] in_use, in_use_after;
assign in_use = count - credit;
assign in_use_after = count - value[1:0];

// While the core runs, the host releases frames in order, and only after their markers.
always_comb if (written && !halted && s_axil_awaddr == CREDIT) assume (in_use_after <= in_use);

// A lemma on the frames that the core has admitted, and whose markers it has not offered yet.
logic [2:0] markers, admitted;
logic lemma;
always_ff @(posedge clk)
  markers <= rst || halted ? '0 : markers + 3'(announces && announces_marker) - 3'(offers && is_marker);
assign admitted = markers + 3'(framer_state != '0);
assign lemma = \writer.core.framer.count == count + admitted[1:0] &&
    (admitted == '0 ? !offers : 4'(in_use) + 4'(admitted) <= 4'(slot_count) && slot_count != 2'd3);

assign holds = flow == 2'd2 || ((halted || lemma) && (!offers || in_use < slot_count));

// SPDX-License-Identifier: MIT
// Unless the core runs free, no write of a frame is offered without credit for that frame.
// cut: framer.cut framer.taken framer.burst_bytes framer.write_bytes
logic [1:0] in_use, in_use_after;
assign in_use = count - credit;
assign in_use_after = count - value[1:0];

always_comb begin
  // While the core runs, the host releases frames in order, and only after their markers.
  if (written && !halted && s_axil_awaddr == CREDIT) assume (in_use_after <= in_use);
  if (offers && flow != 2'd2) assert (in_use < slot_count);
end

// SPDX-License-Identifier: MIT
// Unless the core runs free, no write of a frame is offered without credit for that frame.
logic [2:0] in_use, in_use_after;
assign in_use = count - credit;
assign in_use_after = count - value[2:0];

always_comb begin
  // While the core runs, the host releases frames in order, and only after their markers.
  if (written && !halted && s_axil_awaddr == CREDIT) assume (in_use_after <= in_use);
  if (offers && flow != 2'd2) assert (in_use < 3'(slot_count));
end

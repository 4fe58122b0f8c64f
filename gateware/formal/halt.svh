// SPDX-License-Identifier: MIT
// A halted core has nothing on the bus. No write is offered after a halt command or after the loss
// of Bus Master Enable, until the next start.
logic stopped;
always_ff @(posedge clk)
  stopped <= rst || !bus_master_enable || (written && s_axil_awaddr == CONTROL && value[1]) ||
      (stopped && !starts);

assign holds = !(stopped && offers) &&
    (!halted || (!m_axi_awvalid && !m_axi_wvalid && addresses == '0 && bursts == '0));

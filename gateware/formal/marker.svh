// SPDX-License-Identifier: MIT
// No marker is offered until every write before it has been answered, and none after an error.
logic failed;
always_ff @(posedge clk) failed <= !rst && !halted && (failed || (m_axi_bvalid && m_axi_bresp != '0));

assign holds = !(offers && is_marker) || (addresses == '0 && bursts == '0 && !m_axi_wvalid && !failed);

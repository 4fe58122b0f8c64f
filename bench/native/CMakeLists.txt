# SPDX-License-Identifier: MIT
gpup2p_bench(marker_latency p2p)
gpup2p_bench(marker_vs_sleep_poll p2p)
gpup2p_bench(copy_to_mapping p2p)

# SPDX-License-Identifier: MIT
gpup2p_bench(ring labcard)
gpup2p_bench(ring_beside_idle labcard)

# SPDX-License-Identifier: MIT
gpup2p_bench(ring labcard)

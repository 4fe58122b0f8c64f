# SPDX-License-Identifier: MIT
gpup2p_bench(pin_scaling p2p)

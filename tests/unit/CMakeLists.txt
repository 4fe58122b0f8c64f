# SPDX-License-Identifier: MIT
gpup2p_test(unit p2p)

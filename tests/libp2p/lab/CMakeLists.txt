# SPDX-License-Identifier: MIT
gpup2p_test(ring_lab labcard gpup2p_uapi)

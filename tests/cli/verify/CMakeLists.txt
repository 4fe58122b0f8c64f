# SPDX-License-Identifier: MIT
gpup2p_test(verify_test cli)

# SPDX-License-Identifier: MIT
gpup2p_test(doctor_test cli)

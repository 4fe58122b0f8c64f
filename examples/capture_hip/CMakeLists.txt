# SPDX-License-Identifier: MIT
add_hip_example(capture_hip)

# SPDX-License-Identifier: MIT
add_hip_example(closed_loop ../support/example.hpp)

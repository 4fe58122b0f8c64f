# SPDX-License-Identifier: MIT
add_hip_example(digitizer ../support/example.hpp)

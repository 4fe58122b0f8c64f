# SPDX-License-Identifier: MIT
add_subdirectory(doctor)
add_subdirectory(verify)

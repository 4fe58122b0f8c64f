# SPDX-License-Identifier: MIT
target_sources(gpup2p PRIVATE command.cpp kernels.cpp measure.cpp)

# SPDX-License-Identifier: MIT
target_sources(gpup2p PRIVATE command.cpp output.cpp)

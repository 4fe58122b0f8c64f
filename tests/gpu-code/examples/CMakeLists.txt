# SPDX-License-Identifier: MIT
gpup2p_test(gpu_examples gpup2p::p2p labcard)
target_sources(gpu_examples PRIVATE ../../support/card.cpp)

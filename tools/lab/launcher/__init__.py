# SPDX-License-Identifier: MIT
"""Boots the virtual test machine. docs/lab.md is its manual."""

# SPDX-License-Identifier: MIT
"""As much of PyTorch as the camera example uses, in NumPy. Its layers check their shapes."""

import contextlib
from functools import reduce
from types import SimpleNamespace

import numpy as np


class Tensor(np.ndarray):
    permute = np.ndarray.transpose


def from_dlpack(frame):
    return np.from_dlpack(frame).view(Tensor)


def convolution(inputs, outputs, kernel_size, stride):
    def layer(x):
        patches = np.lib.stride_tricks.sliding_window_view(x, [kernel_size] * 2, (1, 2))
        return np.einsum(
            "oi,iyxkl->oyx", np.ones((outputs, inputs)), patches[:, ::stride, ::stride]
        )

    return layer


def sequence(*layers):
    return SimpleNamespace(to=lambda device: lambda x: reduce(lambda x, f: f(x), layers, x))


no_grad = contextlib.nullcontext
cuda = SimpleNamespace(is_available=lambda: False)
nn = SimpleNamespace(
    Conv2d=convolution,
    ReLU=lambda: lambda x: np.maximum(x, 0),
    Flatten=lambda axis: np.ravel,
    Linear=lambda inputs, outputs: lambda x: np.ones((outputs, inputs)) @ x,
    Sequential=sequence,
)

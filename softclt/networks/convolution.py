"""Dilated convolution along time.

Activations are `(time, series, channel)`. Seen as a channels-last image, that makes each tap a
matrix product on contiguous rows.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

# On a CPU, plain matrix products beat a call to oneDNN up to the first number of rows. From the
# second, three pointwise weight gradients beat its dilated one.
_FEW_ROWS, _MANY_ROWS = 520, 2500


def rounded_length(n_steps: int, per_octave: int = 8) -> int:
    """Round up to one of a few lengths, since convolution libraries prepare each shape anew."""
    unit = max(4, (1 << (n_steps.bit_length() - 1)) // per_octave)
    return -(-n_steps // unit) * unit


class Convolution(nn.Conv2d):
    """Keeps the length. It has 1 tap or 3."""

    def __init__(self, n_inputs: int, n_outputs: int, n_taps: int, dilation: int = 1) -> None:
        super().__init__(n_inputs, n_outputs, (n_taps, 1), dilation=(dilation, 1))
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)

    def forward(self, image: Tensor, pointwise: bool = False) -> Tensor:
        """With `pointwise`, skip the side taps, which the caller knows to read only padding."""
        weight, dilation = self.weight, self.dilation[0]
        if pointwise and self.kernel_size[0] == 3:
            weight = weight[:, :, 1:2]
        n_steps, n_series = image.shape[2:]
        if image.is_cpu and not torch.is_autocast_enabled("cpu"):
            if n_steps * n_series <= _FEW_ROWS:
                return _MatrixProducts.apply(image, weight, self.bias, dilation)
            # oneDNN's weight gradient is also slow when the dilation nears the length.
            if weight.shape[2] == 3 and (
                n_steps * n_series >= _MANY_ROWS or n_steps <= 2 * dilation
            ):
                return _GradientByTap.apply(image, weight, self.bias, dilation)
        return _convolve(image, weight, self.bias, dilation)


def as_image(x: Tensor) -> Tensor:
    """View `(time, series, channel)` as `(1, channel, time, series)`."""
    return x.unsqueeze(0).permute(0, 3, 1, 2)


def from_image(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(0)


def _convolve(image: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    n_steps, n_series = image.shape[2:]
    side = weight.shape[2] // 2
    if n_series >= 8 or not image.is_cpu:
        return functional.conv2d(image, weight, bias, 1, (side * dilation, 0), (dilation, 1))
    # oneDNN vectorises along an image's width, so a narrow batch is laid out as one long row.
    row, shift = as_image(from_image(image).reshape(1, n_steps * n_series, -1)), dilation * n_series
    row = functional.conv2d(row, weight.transpose(2, 3), bias, 1, (0, side * shift), (1, shift))
    return as_image(from_image(row).reshape(n_steps, n_series, -1))


class _MatrixProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
        _, n_inputs, n_steps, n_series = image.shape
        x, taps = image.permute(0, 2, 3, 1).reshape(-1, n_inputs), weight.squeeze(3).unbind(2)
        ctx.save_for_backward(x, weight)
        ctx.shift = shift = dilation * n_series
        out = torch.addmm(bias, x, taps[len(taps) // 2].T)
        if len(taps) == 3:
            out[shift:].addmm_(x[:-shift], taps[0].T)
            out[:-shift].addmm_(x[shift:], taps[2].T)
        return out.view(1, n_steps, n_series, -1).permute(0, 3, 1, 2).detach()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x, weight), shift = ctx.saved_tensors, ctx.shift
        _, n_outputs, n_steps, n_series = upstream.shape
        gradient, taps = (
            upstream.permute(0, 2, 3, 1).reshape(-1, n_outputs),
            weight.squeeze(3).unbind(2),
        )
        to_x, to_taps = gradient @ taps[len(taps) // 2], [gradient.T @ x]
        if len(taps) == 3:
            late, early = gradient[shift:], gradient[:-shift]
            to_x[:-shift].addmm_(late, taps[0])
            to_x[shift:].addmm_(early, taps[2])
            to_taps = [late.T @ x[:-shift], to_taps[0], early.T @ x[shift:]]
        to_image = to_x.view(1, n_steps, n_series, -1).permute(0, 3, 1, 2)
        return to_image, _as_weight(to_taps), gradient.sum(0), None


def _as_weight(taps: list[Tensor]) -> Tensor:
    stacked = torch.stack(taps, dim=1) if len(taps) > 1 else taps[0].unsqueeze(1)
    return stacked.unsqueeze(2).permute(0, 3, 1, 2)


class _GradientByTap(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
        ctx.save_for_backward(image, weight)
        ctx.dilation = dilation
        return _convolve(image, weight, bias, dilation).detach()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (image, weight), dilation = ctx.saved_tensors, ctx.dilation
        x, gradient = from_image(image), from_image(upstream).contiguous()
        n_outputs, n_inputs = weight.shape[:2]
        early, late, every = slice(-dilation), slice(dilation, None), slice(None)
        taps = [
            conv2d_weight(
                as_image(x[inputs]), (n_outputs, n_inputs, 1, 1), as_image(gradient[outputs])
            ).flatten(1)
            for inputs, outputs in ((early, late), (every, every), (late, early))
        ]
        return (
            _convolve(as_image(gradient), weight.transpose(0, 1).flip(2), None, dilation),
            _as_weight(taps),
            gradient.sum((0, 1)),
            None,
        )

"""The TS2Vec encoder (Yue et al., 2022).

Activations are `(time, series, channel)`. Seen as a channels-last image, that makes a dilated
convolution a few matrix products on contiguous rows.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from softclt.errors import InputError, require_count


def rounded_length(n_steps: int, per_octave: int = 8) -> int:
    """Round up to one of a few lengths, since convolution libraries prepare each shape anew."""
    unit = max(4, (1 << (n_steps.bit_length() - 1)) // per_octave)
    return -(-n_steps // unit) * unit


class Convolution(nn.Conv2d):
    """A convolution along time that keeps the length."""

    def __init__(self, n_inputs: int, n_outputs: int, n_taps: int, dilation: int = 1) -> None:
        super().__init__(n_inputs, n_outputs, (n_taps, 1), dilation=(dilation, 1))
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor, pointwise: bool = False) -> Tensor:
        """With `pointwise`, skip the side taps, which the caller knows to read only padding."""
        image, middle = x.unsqueeze(0).permute(0, 3, 1, 2), self.kernel_size[0] // 2
        if pointwise or middle == 0:
            image = functional.conv2d(image, self.weight[:, :, middle : middle + 1], self.bias)
        else:
            padding = (self.dilation[0], 0)
            image = functional.conv2d(image, self.weight, self.bias, 1, padding, self.dilation)
        return image.permute(0, 2, 3, 1).squeeze(0)


class Block(nn.Module):
    def __init__(self, n_inputs: int, n_outputs: int, dilation: int, project: bool) -> None:
        super().__init__()
        self.first = Convolution(n_inputs, n_outputs, 3, dilation)
        self.second = Convolution(n_outputs, n_outputs, 3, dilation)
        self.skip = Convolution(n_inputs, n_outputs, 1) if project else nn.Identity()

    def forward(self, x: Tensor, inside: Tensor | None, pointwise: bool) -> Tensor:
        hidden = x
        for convolution in (self.first, self.second):
            hidden = functional.gelu(hidden)
            if inside is not None and not pointwise:
                hidden = hidden.mul_(inside)
            hidden = convolution(hidden, pointwise)
        return hidden + self.skip(x)


class Encoder(nn.Module):
    """A linear map, `depth` residual blocks of dilated convolutions, and one more that widens.

    It draws no random numbers. The training method supplies the masks and applies the dropout.
    """

    def __init__(
        self, n_channels: int, n_features: int = 320, width: int = 64, depth: int = 10
    ) -> None:
        super().__init__()
        self.settings = {
            "n_channels": n_channels,
            "n_features": n_features,
            "width": width,
            "depth": depth,
        }
        for name, value in self.settings.items():
            require_count(name, value, minimum=0 if name == "depth" else 1)
        if depth > 30:
            raise InputError(f"depth must be at most 30, as dilations double; got {depth}.")
        self.embedding = nn.Linear(n_channels, width)
        self.blocks = nn.ModuleList(
            Block(width, n_features if k == depth else width, 2**k, project=k == depth)
            for k in range(depth + 1)
        )

    def forward(
        self,
        x: Tensor,
        lengths: Tensor | None = None,
        visible: Tensor | None = None,
        steps: Tensor | None = None,
        longest: int | None = None,
    ) -> Tensor:
        """Encode `(series, time, channel)` as `(series, time, feature)`.

        Parameters
        ----------
        x
            NaN is a missing value. The other channels at its step still count.
        lengths
            `(series,)`. Later steps are padding, which changes no output before it.
        visible
            `(series, time)`. Steps that are false count as missing.
        steps
            `(series, n)`. Return these steps only, which spares work in the upper blocks.
        longest
            The largest of `lengths`, where the caller knows it without asking the device.
        """
        x = x.transpose(0, 1)
        n_steps, n_series, _ = x.shape
        observed = ~x.isnan().all(dim=2, keepdim=True)
        if visible is not None:
            observed &= visible.T.unsqueeze(2)
        hidden = self.embedding(x.nan_to_num(0.0).contiguous()) * observed.contiguous()
        inside = None
        if lengths is not None:
            inside = torch.arange(n_steps, device=x.device).view(-1, 1, 1) < lengths.view(-1, 1)
            inside = inside.to(hidden.dtype)

        dilations = [2**k for k in range(len(self.blocks))]
        n_mixing = sum(dilation < (longest or n_steps) for dilation in dilations)
        for block in self.blocks[:n_mixing]:
            hidden = block(hidden, inside, pointwise=False)
        if steps is not None:
            rows = steps.T * n_series + torch.arange(n_series, device=x.device)
            hidden = hidden.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
        for block in self.blocks[n_mixing:]:
            hidden = block(hidden, None, pointwise=True)
        return hidden.transpose(0, 1)

"""The TS2Vec encoder (Yue et al., 2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from softclt.errors import InputError, require_count
from softclt.networks.convolution import Convolution, as_image, from_image

# GELU and its slope are both 0 here, so padding held at this value needs no mask on the way back.
_SILENT = -50.0


class Block(nn.Module):
    def __init__(self, n_inputs: int, n_outputs: int, dilation: int, project: bool) -> None:
        super().__init__()
        self.first = Convolution(n_inputs, n_outputs, 3, dilation)
        self.second = Convolution(n_outputs, n_outputs, 3, dilation)
        self.skip = Convolution(n_inputs, n_outputs, 1) if project else nn.Identity()

    def forward(self, x: Tensor, ceiling: Tensor | None = None, pointwise: bool = False) -> Tensor:
        """`ceiling` is infinite, except on padding. It is applied to `x` in place."""
        hidden = x
        for convolution in (self.first, self.second):
            if ceiling is not None:
                hidden.detach().clamp_(max=ceiling)
            hidden = convolution(functional.gelu(hidden), pointwise)
        return hidden.add_(self.skip(x))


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
        ceiling = None
        if lengths is not None:
            inside = torch.arange(n_steps, device=x.device).view(-1, 1, 1) < lengths.view(-1, 1)
            ceiling = as_image(torch.where(inside, torch.inf, _SILENT).to(hidden.dtype))

        dilations = [2**k for k in range(len(self.blocks))]
        n_mixing = sum(dilation < (longest or n_steps) for dilation in dilations)
        blocks, image = list(self.blocks), as_image(hidden)
        for block in blocks[:n_mixing]:
            image = block(image, ceiling)
        if steps is not None:
            rows = steps.T * n_series + torch.arange(n_series, device=x.device)
            hidden = from_image(image).flatten(0, 1).index_select(0, rows.flatten())
            image = as_image(hidden.unflatten(0, rows.shape))
        for block in blocks[n_mixing:]:
            image = block(image, pointwise=True)
        return from_image(image).transpose(0, 1)

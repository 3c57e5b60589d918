"""Compile every Triton kernel as its launcher calls it, for a GPU that need not be present."""

import sys

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

from softclt.kernels.gpu import gradients, lanes, wavefront
from softclt.kernels.warping import Warping
from softclt.losses.soft_dtw import with_triton
from softclt.series import as_collection


class Compiler:
    def __init__(self, kernel, capability):
        self.kernel, self.target = kernel, GPUTarget("cuda", capability, 32)

    def __getitem__(self, grid):
        return self.compile

    def compile(self, *arguments, num_warps, num_stages, **constants):
        signature = {}
        for name, value in zip(self.kernel.arg_names, arguments, strict=False):
            # As at a launch, None and 1 become constants.
            is_one = isinstance(value, int) and value == 1
            if value is None or (is_one and name not in self.kernel.do_not_specialize):
                constants[name] = value
            else:
                signature[name] = mangle_type(value)
        signature |= dict.fromkeys(constants, "constexpr")
        source = ASTSource(self.kernel, {n: signature[n] for n in self.kernel.arg_names}, constants)
        options = {"num_warps": num_warps, "num_stages": num_stages}
        compiled = triton.compile(source, target=self.target, options=options)
        assert compiled.asm["cubin"]
        print(self.kernel.__name__, compiled.asm["ptx"].split(".target ")[1].split()[0])


def main(capability):
    lanes.lanes_kernel = Compiler(lanes.lanes_kernel, capability)
    wavefront.forward_kernel = Compiler(wavefront.forward_kernel, capability)
    gradients.backward_kernel = Compiler(gradients.backward_kernel, capability)
    cpu, lengths = torch.device("cpu"), torch.tensor([40, 40])
    counted = Warping(radius=3, absolute=True, counted=True)
    for dtype, n_channels, warping in (
        (np.float32, 1, Warping()),
        (np.float32, 3, Warping(gamma=1.0)),
        (np.float64, 1, Warping(gamma=1.0, radius=1)),
        (np.float64, 3, counted),
    ):
        array = np.zeros((2, 40, n_channels), dtype)
        x, tensor = as_collection(array), torch.from_numpy(array)
        lanes.totals_by_lanes(x, x if n_channels == 1 else as_collection(array), warping, cpu, None)
        with_triton(tensor, tensor, lengths, lengths, warping, with_gradient=warping.gamma > 0)
    with_triton(torch.zeros(2, 600, 600), None, lengths, lengths, Warping(gamma=1.0), True)
    with_triton(tensor, tensor, lengths, lengths, Warping(gamma=1.0, absolute=True), True)


if __name__ == "__main__":
    main(int(sys.argv[1]))

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from softclt.distances import soft_dtw, soft_dtw_divergence
from softclt.errors import InputError
from softclt.losses import SoftDTWLoss
from tests import references


@pytest.fixture
def draw(rng, device):
    def draw(*shape, dtype=torch.float64, scale=1.0):
        values = rng.normal(size=shape) * scale
        return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)

    return draw


def with_gradients(values, *inputs):
    upstream = torch.arange(1, len(values) + 1).to(values)
    return values, *torch.autograd.grad(values, inputs, upstream)


@pytest.mark.parametrize(("radius", "cost"), [(None, "squared"), (0, "squared"), (2, "absolute")])
def test_values_and_gradients_match_autograd(draw, backend, radius, cost):
    n, m = ([5, 1, 4], [3, 6, 4]) if backend == "interpreter" else ([40, 1, 18, 5], [35, 6, 18, 9])
    x, y = draw(len(n), max(n), 2), draw(len(m), max(m), 2)
    expected = []
    for b in range(len(n)):
        difference = (x[b, : n[b], None] - y[b, None, : m[b]]).abs()
        costs = (difference ** (2 if cost == "squared" else 1)).sum(2)
        expected.append(references.soft_dtw_of_costs(costs, 0.6, radius))
    loss = SoftDTWLoss(0.6, radius=radius, cost=cost)
    values = loss(x, y, n, m)
    assert_close(with_gradients(values, x, y), with_gradients(torch.stack(expected), x, y))
    with torch.no_grad():
        assert_close(loss(x, y, n, m), values)


def test_diagonals_longer_than_a_block_and_batches_in_parts(draw, backend, monkeypatch):
    if backend != "numba":
        monkeypatch.setattr("softclt.kernels.gpu.gradients._TABLE_BYTES", 1)
    if backend == "interpreter":
        monkeypatch.setattr("softclt.kernels.gpu.wavefront._LARGEST_BLOCK", 2)
    costs = draw(2, 6, 5)
    expected = torch.stack([references.soft_dtw_of_costs(one, 1.0, 2) for one in costs])
    assert_close(
        with_gradients(SoftDTWLoss(radius=2).from_costs(costs), costs),
        with_gradients(expected, costs),
    )


def test_gradcheck(draw, backend):
    x, y, costs = draw(1, 3, 2), draw(1, 2, 2), draw(2, 3, 3)
    fast = backend == "interpreter"
    assert torch.autograd.gradcheck(SoftDTWLoss(0.5, divergence=True), (x, y), fast_mode=fast)
    from_costs = SoftDTWLoss(radius=1).from_costs
    assert torch.autograd.gradcheck(lambda c: from_costs(c, [3, 2], [3, 1]), costs, fast_mode=fast)


def test_nan_is_padding_or_a_gap(draw):
    x, y = draw(3, 6, 2), draw(3, 4, 2)
    with torch.no_grad():
        x[0, 3:] = x[1, 0, 0] = x[1, 2:4, 1] = x[1, 5, 1] = x[2] = torch.nan
    values = SoftDTWLoss(divergence=True)(x, y)
    assert values[:2].tolist() == pytest.approx([soft_dtw_divergence(x[b], y[b]) for b in (0, 1)])
    assert values[2].isnan()
    values[:2].sum().backward()
    assert ((x.grad == 0) == x.isnan()).all()


def test_forbidden_and_nan_costs(draw):
    costs = draw(3, 4, 4)
    with torch.no_grad():
        costs[0].masked_fill_(~torch.eye(4, dtype=bool, device=costs.device), torch.inf)
        costs[1, 1, 2], costs[2, 1] = torch.nan, torch.inf
    values = SoftDTWLoss().from_costs(costs)
    values.sum().backward()
    assert_close(values[0], costs[0].trace())
    assert_close(costs.grad[0], torch.eye(4).to(costs))
    assert values[1].isnan()
    assert values[2] == torch.inf
    assert not costs.grad[1:].any()


@pytest.mark.parametrize("gamma", [1e-4, 1.0, 1e4])
@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1.0), (0.0, 1e6)])
def test_large_values_in_float32(draw, backend, gamma, offset, scale):
    n = 5 if backend == "interpreter" else 60
    x, y = (draw(1, n, 2, dtype=torch.float32, scale=scale) + offset for _ in range(2))
    loss = SoftDTWLoss(gamma)
    single = with_gradients(loss(x, y), x, y)
    double = with_gradients(loss(x.double(), y.double()).float(), x, y)
    assert_close(single, double, rtol=1e-4, atol=1e-3 * scale)


def test_autocast_and_half_precision(draw, device):
    x, y = draw(2, 4, 3, dtype=torch.bfloat16), draw(2, 3, 3, dtype=torch.float32)
    with torch.autocast(device, torch.bfloat16):
        values = SoftDTWLoss()(x, y)
    assert_close(values, SoftDTWLoss()(x.float(), y))
    values.sum().backward()
    assert x.grad.dtype == torch.bfloat16


@pytest.mark.parametrize(
    "backend", ["numba", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize(("n", "m", "n_channels"), [(1025, 4096, 1), (99, 100, 80)])
def test_long_and_wide_series(draw, n, m, n_channels):
    x, y, direction = draw(2, n, n_channels), draw(2, m, n_channels), draw(n, n_channels) * 1e-6
    values = SoftDTWLoss()(x, y)
    values.sum().backward()
    assert values[1].item() == pytest.approx(soft_dtw(x[1], y[1]))
    change = soft_dtw(x[1] + direction, y[1]) - soft_dtw(x[1] - direction, y[1])
    assert 2 * (x.grad[1] * direction).sum().item() == pytest.approx(change, rel=1e-3)


@pytest.mark.gpu
def test_follows_the_device_and_stream_without_waiting():
    device = torch.device("cuda", torch.cuda.device_count() - 1)
    x, y = torch.randn(2, 4, 300, 2, generator=torch.Generator().manual_seed(0))
    stream, loss = torch.cuda.Stream(device), SoftDTWLoss(divergence=True)
    with torch.cuda.stream(stream):
        a, b = x.to(device).requires_grad_(), y.to(device)
        loss(a, b).sum().backward()
        torch.cuda.set_sync_debug_mode("error")
        try:
            with torch.cuda.device(0):
                values = loss(a, b)
            values.sum().backward()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    stream.synchronize()
    assert_close(values.cpu(), loss(x, y), rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize(
    ("x", "lengths", "message"),
    [
        (torch.zeros(2, 4, 2), None, "2 and 3 channels"),
        (torch.zeros(3, 4, 3), None, "one batch size"),
        (torch.zeros(2, 4, 3), [4, 5], "between 1 and 4"),
        (torch.zeros(2, 4, 3), [4], "2 whole numbers"),
        (torch.full((2, 4, 3), np.inf), None, r"x\[0\] is infinite"),
    ],
)
def test_errors(x, lengths, message):
    with pytest.raises(InputError, match=message):
        SoftDTWLoss()(x, torch.zeros(2, 5, 3), lengths)

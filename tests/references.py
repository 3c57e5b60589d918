"""Slow, obvious versions of the mathematics. They share no code with the package."""

import math

import numpy as np
import torch
from torch.nn import functional


def costs(x, y, cost="squared"):
    x, y = (np.asarray(one, float).reshape(len(one), -1) for one in (x, y))
    return (np.abs(x[:, None] - y[None]) ** (2 if cost == "squared" else 1)).sum(axis=2)


def in_band(i, j, n, m, radius):
    return radius is None or -radius - max(n - m, 0) <= j - i <= radius + max(m - n, 0)


def warp(x, y, radius=None, gamma=0.0, cost="squared"):
    """Return the total cost and, for DTW, the length of the shortest optimal path."""
    matrix = costs(x, y, cost)
    n, m = matrix.shape
    table = {(-1, -1): (0.0, 0)}
    for i in range(n):
        for j in range(m):
            if in_band(i, j, n, m, radius):
                before = [table[c] for c in ((i - 1, j - 1), (i - 1, j), (i, j - 1)) if c in table]
                best, length = min(before)
                if gamma:
                    best -= gamma * math.log(sum(math.exp((best - b) / gamma) for b, _ in before))
                table[i, j] = best + matrix[i, j], length + 1
    return table[n - 1, m - 1]


def distance(x, y, metric="dtw", radius=None, gamma=1.0, cost="squared", normalize=False):
    if metric == "soft_dtw":
        xy, xx, yy = (warp(a, b, radius, gamma, cost)[0] for a, b in ((x, y), (x, x), (y, y)))
        return xy - (xx + yy) / 2
    total, length = warp(x, y, radius, 0.0, cost)
    if metric == "tam":
        n, m = len(x) - 1, len(y) - 1
        in_phase = n + m - (length - 1)
        return sum((steps - in_phase) / steps for steps in (n, m, min(n, m)) if steps)
    total /= length if normalize else 1
    return math.sqrt(total) if cost == "squared" else total


def soft_dtw_of_costs(matrix, gamma, radius=None):
    """For autograd to differentiate."""
    n, m = matrix.shape
    table = {(-1, -1): matrix.new_zeros(())}
    for i in range(n):
        for j in range(m):
            if in_band(i, j, n, m, radius):
                before = [table[c] for c in ((i - 1, j - 1), (i - 1, j), (i, j - 1)) if c in table]
                table[i, j] = matrix[i, j] - gamma * torch.logsumexp(
                    -torch.stack(before) / gamma, 0
                )
    return table[n - 1, m - 1]


def softclt_loss(z1, z2, D, tau_i, tau_t, alpha, mix, shape="sigmoid", lengths=None):
    def time_weight(x):
        weight = {
            "sigmoid": 2 / (1 + math.exp(min(x, 700))),
            "gaussian": math.exp(-x * x / 2),
            "linear": 1 - x / 3,
            "neighbor": float(x <= 3),
        }[shape]
        return weight if weight >= 1e-6 else 0

    def group_loss(places, vectors, weight):
        total, vectors = 0, torch.stack(vectors)
        for a, anchor in enumerate(places):
            others = [b for b in range(len(places)) if b != a]
            weights = [1 if places[b] == anchor else weight(anchor, places[b]) for b in others]
            log_p = torch.log_softmax(vectors[others] @ vectors[a], 0)
            total = total - log_p @ log_p.new_tensor(weights)
        return total

    lengths = [z1.shape[1]] * len(z1) if lengths is None else lengths
    series = [torch.stack([z1[b, :n], z2[b, :n]]) for b, n in enumerate(lengths)]
    total = level = 0
    while longest := max(one.shape[1] for one in series):

        def between_series(i, j):
            return 0 if tau_i is None else 2 * alpha / (1 + math.exp(tau_i * float(D[i, j])))

        def between_steps(t, s, level=level):
            return 0 if tau_t is None else time_weight(tau_t * 2**level * abs(t - s))

        instance = temporal = 0
        for t in range(longest):
            rows = [b for b, one in enumerate(series) if t < one.shape[1]]
            vectors = [series[b][view, t] for view in (0, 1) for b in rows]
            instance = instance + group_loss(rows * 2, vectors, between_series)
        for one in series:
            if steps := list(range(one.shape[1])):
                temporal = temporal + group_loss(steps * 2, list(one.flatten(0, 1)), between_steps)
        n_anchors = 2 * sum(one.shape[1] for one in series)
        total, level = total + (mix * instance + (1 - mix) * temporal) / n_anchors, level + 1
        series = [torch.maximum(one[:, :-1:2], one[:, 1::2]) for one in series]
    return total / level


def encode(weights, x, visible=None):
    """The TS2Vec encoder on one unpadded `(T, C)` series, from a state dictionary."""
    keep = ~x.isnan().all(1) if visible is None else ~x.isnan().all(1) & visible
    h = functional.linear(x.nan_to_num(0), weights["embedding.weight"], weights["embedding.bias"])
    h = (h * keep[:, None]).T

    def convolve(h, name, dilation):
        weight = weights[f"{name}.weight"][..., 0]
        return functional.conv1d(h, weight, weights[f"{name}.bias"], 1, "same", dilation)

    for k in range(sum(name.endswith("first.bias") for name in weights)):
        skip = convolve(h, f"blocks.{k}.skip", 1) if f"blocks.{k}.skip.bias" in weights else h
        for name in ("first", "second"):
            h = convolve(functional.gelu(h), f"blocks.{k}.{name}", 2**k)
        h = h + skip
    return h.T

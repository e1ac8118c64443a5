"""The cost of a step of the PyTorch SPSA optimiser, on a model of 10 million parameters.

    python benchmarks/torch_spsa.py [--device cuda]

It is set against the step's two forward passes, and against the plain way to make a perturbation
again from a seed. On the CPU, times are CPU times on one thread, and the best of turns taken.
"""

import argparse
from itertools import pairwise

import torch
from gpu import race
from torch import nn

from thalweg.integrations.torch import SPSA


def perceptron():
    widths = [784, 2048, 2048, 2048]
    layers = [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(2048, 10)), lambda batch: torch.randn(batch, 784)


def transformer():
    layer = nn.TransformerEncoderLayer(384, 6, 1536, batch_first=True)
    body = nn.TransformerEncoder(layer, 6)
    return body, lambda batch: torch.randn(batch, 64, 384)


def plain_step(parameters, loss):
    for length in (1e-2, -2e-2, 1e-2):
        generator = torch.Generator(parameters[0].device).manual_seed(0)
        for p in parameters:
            p.add_(2 * torch.empty_like(p).bernoulli_(generator=generator) - 1, alpha=length)
        if length < 0:
            loss(), loss()


def contest(make, batch, device):
    model, inputs = make()
    parameters, X = list(model.to(device).eval().parameters()), inputs(batch).to(device)
    optimiser = SPSA(parameters, lr=1e-5)

    def loss():
        return model(X).square().mean().item()

    calls = [
        lambda: (loss(), loss()),
        lambda: optimiser.step(loss),
        lambda: plain_step(parameters, loss),
    ]
    forward, ours, plain = (seconds for _, seconds in race(calls, device, rounds=3))
    print(
        f"{make.__name__}, {sum(p.numel() for p in parameters) / 1e6:.1f} million, batch {batch}:"
        f" two passes {1e3 * forward:.3g} ms, step {1e3 * ours:.3g} ms ({ours / forward:.2f}x),"
        f" plain step {1e3 * plain:.3g} ms ({plain / forward:.2f}x)",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cpu")
    chosen = parser.parse_args().device
    torch.set_num_threads(1)
    with torch.no_grad():
        for case in [
            (perceptron, 1),
            (perceptron, 32),
            (perceptron, 128),
            (perceptron, 512),
            (transformer, 8),
        ]:
            contest(*case, chosen)

"""Trains a linear model by stochastic gradient descent, and prints its loss after each epoch."""

import argparse
import random

parser = argparse.ArgumentParser()
parser.add_argument("--rate", type=float)
parser.add_argument("--optimiser")
parser.add_argument("--momentum", type=float, default=0.0)
options = parser.parse_args()

rng, inputs = random.Random(0), range(20)
rows = [[rng.gauss(0, 1 / (1 + j)) for j in inputs] for _ in range(2000)]
data = [(row, sum(row) + rng.gauss(0, 0.1)) for row in rows]
weights, velocity = [0.0 for _ in inputs], [0.0 for _ in inputs]


def error(row, label):
    return sum(weights[j] * row[j] for j in inputs) - label


for epoch in range(1, 21):
    for row, label in data[:1500]:
        miss = error(row, label)
        for j in inputs:
            velocity[j] = options.momentum * velocity[j] - options.rate * miss * row[j]
            weights[j] += velocity[j]
    misses = [error(row, label) for row, label in data[1500:]]
    print(f"epoch {epoch} val_loss={sum(miss * miss for miss in misses) / len(misses):.6g}")

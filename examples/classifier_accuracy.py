"""Train a classifier of handwritten digits on its accuracy itself, which has no gradient."""

import torch
from sklearn.datasets import load_digits

from thalweg.integrations.torch import SPSA, Variational

torch.manual_seed(0)
X, y = (torch.asarray(array) for array in load_digits(return_X_y=True))
X = (X - X.mean(0)).float() / 16
train, test = torch.randperm(len(y)).split(1200)


def accuracy(model, rows):
    return (model(X[rows]).argmax(1) == y[rows]).float().mean()


def fit(model, optimiser, steps):
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    before = accuracy(model, test)
    for _ in range(steps):
        batch = train[torch.randint(len(train), (300,))]
        optimiser.step(lambda batch=batch: accuracy(model, batch))
        scheduler.step()
    name, after = type(optimiser).__name__, accuracy(model, test)
    print(f"{name}: held-out accuracy from {before:.0%} to {after:.0%}")


model = torch.nn.Linear(64, 10)
fit(model, SPSA(model.parameters(), lr=0.01, c=0.2, maximize=True), steps=1500)
model = torch.nn.Linear(64, 10)
fit(model, Variational(model.parameters(), lr=0.5, std=0.5, maximize=True), steps=200)

"""Forecast a seasonal series, whose period is not known, with a kernel built from parts."""

import numpy as np

from thalweg import gp


def demand(day):
    return 900 + 2 * day + (80 + 0.3 * day) * np.exp(np.sin(2 * np.pi * day / 28))


rng = np.random.default_rng(0)
days = np.sort(rng.choice(240, size=170, replace=False))  # some days were not recorded
sales = rng.normal(demand(days), 20)

# A trend, plus a season whose shape may drift.
kernel = gp.Linear() + gp.Periodic() * gp.RBF()
posterior = gp.GaussianProcess(kernel).fit(days, sales)
print(f"period {posterior.hyperparameters['1.period'][0]:.2f} days, noise {posterior.noise:.1f}")

left_out, left_out_std = posterior.leave_one_out()
print(f"{np.mean(np.abs(sales - left_out) < 1.96 * left_out_std):.0%} lie in their 95% intervals")

future = np.arange(240, 296, 7)
for day, mean, std in zip(future, *posterior.predict(future), strict=True):
    print(f"day {day}: {mean:.0f} ± {std:.0f}, truly {demand(day):.0f}")

# Joint samples give error bars on anything computed from the curve.
month = np.arange(240, 268)
totals = posterior.sample(month, 1000, rng=0).sum(axis=1)
print(f"next four weeks: {totals.mean():.0f} ± {totals.std():.0f}, truly {demand(month).sum():.0f}")

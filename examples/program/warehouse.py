"""The daily cost of a warehouse under random demand. It knows nothing of thalweg."""

import random
import sys

DAYS = 2000
CARRIERS = {"road": (6, 40.0), "air": (2, 150.0)}  # days on the way, and the price of a delivery
HOLDING, LOST_SALE = 0.1, 6.0

reorder_at, order_size, carrier, seed = sys.argv[1:]
delay, price = CARRIERS[carrier]
rng, stock, cost, arrivals = random.Random(seed), 50.0, 0.0, set()
for day in range(DAYS):
    if day in arrivals:
        arrivals.remove(day)
        stock += int(order_size)
    demand = rng.expovariate(1 / 10)
    cost += LOST_SALE * max(demand - stock, 0) + HOLDING * stock
    stock = max(stock - demand, 0)
    if stock + len(arrivals) * int(order_size) <= int(reorder_at):
        arrivals.add(day + delay)
        cost += price
print(f"simulated {DAYS} days")
print(f"objective: {cost / DAYS}")

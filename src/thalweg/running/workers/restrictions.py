"""Which workers of a Dask cluster may run a trial, and how many trials at once."""

import math
from collections.abc import Mapping
from numbers import Number
from typing import Any

ROUNDING = 1e-9  # so that a worker with 0.3 of a resource has room for three tasks of 0.1


class Restrictions:
    """`options` are those of `Client.submit`: `workers`, `resources` and `allow_other_workers`."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        workers, resources = options.get("workers"), options.get("resources")
        self.given = workers is not None or bool(resources)
        self._loose = bool(options.get("allow_other_workers"))
        # An annotation may be a function of the task's key, which only Dask applies.
        workers = [workers] if isinstance(workers, str | Number) else workers
        self._names = set() if workers is None or callable(workers) else set(workers)
        self._needs = resources if isinstance(resources, Mapping) else {}

    def slots(self, client: Any) -> dict[str, int]:
        """For the address of each worker, how many trials it can run at once."""
        if not self.given:
            return client.nthreads()
        workers = client.scheduler_info(n_workers=-1)["workers"]
        slots = {address: self._slots_of(address, facts) for address, facts in workers.items()}
        if self._loose and not any(slots.values()):
            return {address: facts["nthreads"] for address, facts in workers.items()}
        return slots

    def _slots_of(self, address: str, facts: Mapping[str, Any]) -> int:
        known_as = {address, address.partition("://")[2], facts["host"], facts["name"]}
        if self._names and not self._names & known_as:
            return 0
        room = (
            facts["resources"].get(name, 0) / need for name, need in self._needs.items() if need
        )
        return math.floor(min([facts["nthreads"], *room]) + ROUNDING)

"""How good an answer does each solver give for its evaluations?

A score is in digits: log₁₀ of a random point's gap to the best value over the answer's gap.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks.problems.tracks import ARENA, TRACKS, select
from benchmarks.scoring import lead, play, warm_up
from benchmarks.tables import Rows

Tracks = Sequence[Literal[*TRACKS]]
PEERS = Path(__file__).parent.parent / "peers" / "peers.csv"
KEY, SCORES = ["track", "problem", "seed", "solver", "share"], ["digits", "evals", "ms_per_eval"]
PLOTTED_PEERS = 4
BATCH_SHARES = (0.25, 0.275, 0.3, 0.325, 0.35, 0.375, 0.4)  # of the sequential rounds


def run(
    solvers: Sequence[str],
    shares: Sequence[float] = (1.0,),
    against: Sequence[str] = (),
    tracks: Tracks = tuple(ARENA),
    seeds: Sequence[int] = (1, 2),
    problems: str = "",
    out: Path | None = None,
) -> Rows:
    """A solver, which gets --shares of the budget, is in peers/solvers.py or is thalweg:METHOD.

    They take turns with those --against them, which get all of it. --problems is a pattern for the
    problems' names. The CSV file --out keeps the runs, and those in it are not played again.
    """
    entrants = [*product(against, [1.0]), *product(solvers, shares)]
    runs = _record(product(tracks, seeds, [entrants]), problems, out)
    return _compare(runs, _recorded(PEERS, runs))


def replay_peers(out: Path, problems: str = "") -> Rows:
    entries = pd.read_csv(PEERS)[["track", "seed", "solver", "share"]].drop_duplicates()
    runs = _record(((t, s, [entrant]) for t, s, *entrant in entries.values), problems, out)
    return _compare(runs, runs[:0])


def _record(heats: Iterable[tuple], pattern: str, out: Path | None) -> pd.DataFrame:
    """A heat is a track, a seed, and the solvers and shares that take turns on each problem."""
    if out and not out.exists():
        out.write_text(",".join(KEY + SCORES) + "\n")
    kept, rows = pd.read_csv(out).set_index(KEY).T.to_dict("list") if out else {}, []
    for track, seed, entrants in tqdm(list(heats), disable=None):
        for problem, (solver, share) in product(select(track, seed, pattern), entrants):
            if (key := (track, problem.name, seed, solver, share)) not in kept:
                warm_up(solver)
                run = play(solver, problem, seed, share)
                kept[key] = round(run.digits, 3), run.meter.count, round(run.ms, 3)
                if out:
                    pd.DataFrame([(*key, *kept[key])]).to_csv(
                        out, mode="a", header=False, index=False
                    )
            rows.append((*key, *kept[key]))
    return pd.DataFrame(rows, columns=KEY + SCORES)


def report(
    files: Sequence[Path],
    problems: str = "",
    peers: Path = PEERS,
    each: bool = False,
    plot: Path | None = None,
) -> Rows:
    """--each adds every problem's digits, and --plot draws digits against evaluations."""
    runs = pd.concat(map(pd.read_csv, files))
    runs = runs[runs.problem.str.contains(problems)]
    yield from _compare(runs, recorded := _recorded(peers, runs), each)
    if plot and len(runs):
        _plot(runs, recorded, plot)


def _recorded(path: Path, runs: pd.DataFrame) -> pd.DataFrame:
    return pd.read_csv(path).merge(runs[["track", "problem", "seed"]].drop_duplicates())


def _compare(runs: pd.DataFrame, recorded: pd.DataFrame, each: bool = False) -> Rows:
    """Means, then each entrant's lead over those before it, on the same problems and seeds."""
    everyone = pd.concat([recorded.assign(ours=False), runs.assign(ours=True)])
    everyone["entrant"] = everyone.solver + everyone.share.map(" ×{:g}".format)
    everyone.loc[~everyone.ours, "entrant"] += ", recorded"
    for track, table in everyone.groupby("track", sort=False):
        entrants = list(table.groupby("entrant", sort=False))
        if each:
            means = table.pivot_table("digits", "problem", "entrant", sort=False)
            yield from means.rename_axis(track).reset_index().to_dict("records")
        for name, own in entrants:
            means = {"digits": own.digits.mean(), "ms of CPU each": own.ms_per_eval.mean()}
            yield {track: name, **means, "runs": len(own)}
        for i, (name, own) in enumerate(entrants):
            for rival, theirs in entrants[:i] if own.ours.any() else ():
                pairs = own.merge(theirs, on=["problem", "seed"])
                level = (pairs.digits_x - pairs.digits_y).groupby(pairs.problem).mean() >= 0
                if len(pairs):
                    row = {f"{name} against": rival} | lead(pairs.digits_x, pairs.digits_y)
                    yield row | {"level on": f"{level.sum()} of {len(level)}"}


def _plot(ours, peers, path):
    from matplotlib.figure import Figure

    tracks = ours.groupby("track", sort=False)
    figure = Figure(figsize=(11, 3.3 * -(-len(tracks) // 3)), layout="constrained")
    for place, (track, runs) in enumerate(tracks, 1):
        axes = figure.add_subplot(-(-len(tracks) // 3), 3, place, title=track)
        for solver, own in runs.groupby("solver"):
            axes.plot(own.groupby("share").digits.mean(), "o-", color="black", label=solver)
        best = peers[peers.track == track].groupby("solver").digits.mean().nlargest(PLOTTED_PEERS)
        for rank, (peer, digits) in enumerate(best.items()):
            axes.plot(1, digits, "s", color=f"C{rank}", label=peer)
            axes.axhline(digits, color=f"C{rank}", linewidth=0.6, linestyle=":")
        axes.set_xscale("log", base=2)
        axes.set_xticks(shares := sorted(set(runs.share)), [f"{share:g}" for share in shares])
        axes.legend(fontsize="small", loc="lower center")
    figure.supxlabel("evaluations, as a share of the peers' budget")
    figure.supylabel("digits gained over a random point")
    figure.savefig(path, dpi=90)


def batches(
    methods: Sequence[str] = ("auto",),
    tracks: Tracks = ("expensive", "mixed", "constrained"),
    seeds: Sequence[int] = (1, 2),
    size: int = 4,
    problems: str = "",
) -> Rows:
    """The sequential run has half the usual budget, so that it is still improving.

    The batched run has 40% as many rounds. "level at" is the first share of the sequential rounds
    at which its best points so far are as good on average.
    """

    def scores(solver, problem, seed):
        budgets = [size * int(share * (problem.budget // 2)) for share in BATCH_SHARES]
        run = play(solver, problem, seed, budgets[-1] / problem.budget, batch_size=size)
        earlier = [problem.digits(run.meter.best_so_far[:n][-1]) for n in budgets[:-1]]
        return [play(solver, problem, seed, 0.5).digits, *earlier, run.digits]

    for track, method in product(tracks, methods):
        cases = [(p, seed) for seed in seeds for p in select(track, seed, problems)]
        if not cases:
            continue
        alone, *together = np.transpose([scores(f"thalweg:{method}", *case) for case in cases])
        level = np.compress(np.mean(together, axis=1) >= alone.mean(), BATCH_SHARES)
        yield {
            "track": f"{track}, {method}",
            "sequential": alone.mean(),
            "batched": together[-1].mean(),
            **lead(together[-1], alone),
            "level at": f"{level[0]:.1%}" if len(level) else "over 40%",
        }

"""Compares runs with the recorded peers, on the same problems and seeds."""

from pathlib import Path

import pandas as pd

PEERS = Path(__file__).with_name("peers.csv")
COLUMNS = ("track", "problem", "seed", "solver", "share", "digits", "evals", "ms_per_eval")
PLOTTED_PEERS = 4


def read(paths):
    return pd.concat([pd.read_csv(path) for path in paths])


def report(args):
    ours, peers = read(args.files), read([args.peers])
    ours = ours[ours.problem.str.contains(args.problems)]
    peers = peers.merge(ours[["track", "problem", "seed"]].drop_duplicates())
    for track, runs in ours.groupby("track", sort=False):
        theirs = peers[peers.track == track]
        summary = pd.concat([theirs, runs]).groupby(["solver", "share"], sort=False)
        table = summary.agg(digits=("digits", "mean"), ms=("ms_per_eval", "mean"))
        print(f"\n{track}\n{table.assign(runs=summary.size()).round(2)}")
        pairs = runs.merge(theirs, on=["problem", "seed"], suffixes=("", "_peer"))
        for (solver, share, peer), both in pairs.groupby(["solver", "share", "solver_peer"]):
            lead = both.digits - both.digits_peer
            print(
                f"  {solver} ×{share} against {peer:12} {lead.mean():+.2f} ± {lead.sem():.2f}"
                f" digits, won {sum(lead > 0.01)} lost {sum(lead < -0.01)}"
            )
    if args.plot:
        plot(ours, peers, args.plot)


def plot(ours, peers, path):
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

from matplotlib import rc_context
from matplotlib.figure import Figure

COLOURS = ("#c2410c", "#8a8f98", "#7c3aed", "#0f766e")


def draw_waits(runs, window, path):
    """`runs` has, for each rival, every turn's seconds to the first token and the history's tokens."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 11}):
        figure = Figure(figsize=(8, 3.7), layout="constrained")
        axes = figure.subplots()
        for (name, turns), colour in zip(runs.items(), COLOURS, strict=True):
            axes.plot(range(1, len(turns) + 1), [wait for wait, _ in turns], ".-", color=colour, label=name)
        full = next(turn for turn, (_, tokens) in enumerate(turns, 1) if tokens > window)
        axes.axvline(full - 0.5, color="#555", linestyle=":", label=f"The chat outgrows {window:,} tokens")
        axes.set(xlabel="Turn", ylabel="Seconds to the first token", ylim=(0, None), xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=10)
        figure.savefig(path, metadata={"Date": None})

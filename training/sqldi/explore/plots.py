"""Drawing. Nothing here reads the database or touches pyplot's state."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from sqldi.api.contrasts import COMMON_TO_ALL, THEMSELVES
from sqldi.printable import clipped, printable

_BLUE, _ORANGE, _GREY = "#2b6cb0", "#dd6b20", "#b8bec6"
_PALETTE = [color for name, color in TABLEAU_COLORS.items() if name != "tab:gray"]
_MOST_REASONS = 15
_MOST_NAMED_POINTS = 120

# A text takes these settings when it is made. `_plain` needs the first two for its escapes to work.
_STYLE: Any = {
    "text.usetex": False,
    "text.parse_math": True,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


class _Picture(Figure):
    """Shows itself in a notebook, even if pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        png = BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


@mpl.rc_context(_STYLE)
def scatter(
    points: NDArray[np.float64], names: Sequence[object], colors: pd.Series | None, title: str
) -> Figure:
    figure = _Picture((8, 5), layout="constrained")
    axes = figure.subplots()
    style: dict[str, Any] = {"s": np.clip(16_000 / len(points), 6, 36), "linewidths": 0}
    x, y = points.T
    if colors is None:
        axes.scatter(x, y, color=_BLUE, **style)
    elif (amounts := _as_amounts(colors)) is not None:
        known = np.isfinite(amounts)
        # The scale leaves out the extremes, or a few of them would give all others one colour.
        low, high = np.quantile(amounts[known], [0.02, 0.98])
        axes.scatter(x[~known], y[~known], color=_GREY, **style)
        dots = axes.scatter(x[known], y[known], c=amounts[known], vmin=low, vmax=high, **style)
        bar = figure.colorbar(dots, label=_plain(colors.name or ""), shrink=0.7, extend="both")
        if not pd.api.types.is_numeric_dtype(colors):
            bar.ax.yaxis.set_major_formatter(lambda at, _: str(np.datetime64(int(at), "s"))[:10])
    else:
        _scatter_by_label(axes, points, colors, style)
    if len(points) <= _MOST_NAMED_POINTS:
        for name, point in zip(names, points, strict=True):
            axes.annotate(_plain(name, 20), point, (4, 2), textcoords="offset points", fontsize=7)
    axes.set_title(_plain(title, 100))
    axes.set_axis_off()
    return figure


@mpl.rc_context(_STYLE)
def similarity_bars(parts: pd.DataFrame, a: str, b: str) -> Figure:
    """The parts come strongest first. Those that any two values have would explain nothing."""
    is_given = parts["fact"].isin([COMMON_TO_ALL, THEMSELVES])
    columns, given = parts[~is_given], parts["contribution"][is_given].sum()
    shown = columns.head(_MOST_REASONS)
    title = (
        f"What drives the similarity of {_plain(a)} and {_plain(b)} ({parts.attrs['score']:.2f})"
    )
    figure, axes = _bar_chart(shown["source_column"], title, len(columns))
    _signed_bars(axes, shown["contribution"], "makes them alike", "sets them apart")
    axes.set_xlabel(f"added to the score, which starts at {given:.2f}")
    _note_values(axes, shown["fact"])
    return figure


@mpl.rc_context(_STYLE)
def commonality_bars(parts: pd.DataFrame, value: str) -> Figure:
    shown = parts.head(_MOST_REASONS)
    title = f"What sets {_plain(value)} apart (commonality {parts.attrs['score']:.2f})"
    figure, axes = _bar_chart(shown["source_column"], title, len(parts))
    places = range(len(shown))
    axes.barh(places, shown["share"].astype(float), color=_BLUE)
    usual = shown["usual_share"].astype(float)
    axes.scatter(
        usual, places, marker="|", s=140, color=_ORANGE, label="in an average row", zorder=3
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=2))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("share of what sets it apart")
    figure.legend(loc="outside lower right")
    _note_values(axes, shown["fact"])
    return figure


@mpl.rc_context(_STYLE)
def prediction_bars(parts: pd.DataFrame, row: str) -> Figure:
    """The parts come strongest first."""
    shown = parts.head(_MOST_REASONS)
    column, value, chance = (parts.attrs[name] for name in ("column", "value", "probability"))
    title = f"Why {_plain(column)} may be {_plain(value)} for {_plain(row)} ({chance or 0:.0%})"
    figure, axes = _bar_chart(shown["source_column"], title, len(parts))
    _signed_bars(axes, shown["contribution"], "speaks for it", "speaks against it")
    axes.set_xlabel("weight of the evidence, in log odds")

    def note(held: object, rows: Any, agreeing: Any) -> str:
        counts = "" if pd.isna(agreeing) else f": {agreeing:,} of {rows:,} such rows have {value}"
        return ("empty" if pd.isna(held) else str(held)[:44]) + counts

    facts = shown[["source_value", "rows", "agreeing_rows"]].itertuples(index=False)
    _note_values(axes, [note(*each) for each in facts])
    return figure


@mpl.rc_context(_STYLE)
def buckets(title: str, counts: Sequence[int], ticks: Sequence[str]) -> Figure:
    """Give each bucket the same width, since they span from cents to millions."""
    figure = _Picture((8, 4), layout="constrained")
    axes = figure.subplots()
    for number in range(0, len(ticks), 2):
        axes.axvspan(number, number + 1, color=_GREY, alpha=0.25, linewidth=0)
    axes.stairs(counts, np.linspace(0, len(ticks), len(counts) + 1), fill=True, color=_BLUE)
    labels = [_plain(tick, 44) for tick in ticks]
    axes.set_xticks(
        np.arange(len(ticks)) + 0.5, labels, rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set(xlim=(0, len(ticks)), ylabel="rows", xlabel="buckets, each drawn at the same width")
    axes.set_title(_plain(title, 100))
    return figure


@mpl.rc_context(_STYLE)
def column_scores(table: str, columns: pd.DataFrame) -> Figure:
    figure = _Picture((8, 1.2 + 0.24 * len(columns)), layout="constrained")
    influence, discriminator = figure.subplots(1, 2, sharey=True)
    places = range(len(columns))
    colors = [_GREY if kind == "ignored" else _BLUE for kind in columns["kind"]]
    influence.barh(places, columns["influence"], color=colors)
    influence.set_yticks(places, [_plain(name) for name in columns["column"]])
    influence.set(xlim=(0, 1), ylim=(len(columns) - 0.4, -0.6))
    influence.set_xlabel("influence: share of rows with a value")
    influence.set_title(f"Columns of {_plain(table)}")
    scores = columns["discriminator"]
    discriminator.barh(places, scores, color=colors)
    least = min(scores[scores > 0], default=1)
    discriminator.set(xlim=(least / 3, max(scores.max(), 1)), xscale="log")
    discriminator.set_xlabel("discriminator: distinct tokens per row")
    return figure


def _plain(text: object, longest: int = 32) -> str:
    """Put a user's text on one short line, and keep it from being read as mathematics."""
    line = printable(" ".join(str(text).split()))
    return clipped(line, longest).replace("$", r"\$")


def _as_amounts(colors: pd.Series) -> NDArray[np.float64] | None:
    """Return numbers for a colour scale, or None where each value should have its own colour."""
    if colors.nunique() <= len(_PALETTE) or isinstance(colors.dtype, pd.CategoricalDtype):
        return None
    if pd.api.types.infer_dtype(colors) in ("date", "datetime", "datetime64"):
        since = pd.to_datetime(colors, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
        return np.asarray(since.dt.total_seconds(), float)
    if pd.api.types.is_numeric_dtype(colors):
        return np.asarray(colors.to_numpy(float, na_value=np.nan))
    return None


def _scatter_by_label(
    axes: Axes, points: NDArray[np.float64], colors: pd.Series, style: dict[str, Any]
) -> None:
    commonest = sorted(
        colors.dropna().astype(object).value_counts().index[: len(_PALETTE)], key=str
    )
    # All dots are drawn in one call, so that no label's dots all lie on top of another's.
    color_of = dict(zip(commonest, _PALETTE, strict=False))
    x, y = points.T
    axes.scatter(x, y, c=[color_of.get(label, _GREY) for label in colors], **style)
    entries = [(_plain(label), color) for label, color in color_of.items()]
    if not colors.isin(commonest).all():
        entries.append(("other or NULL", _GREY))
    handles = [axes.scatter([], [], color=color) for _, color in entries]
    title = _plain(colors.name or "")
    legend = axes.legend(handles, ["-"] * len(handles), title=title, loc=(1.02, 0.3))
    # The labels are set afterwards, because a legend skips those that start with an underscore.
    for text, (label, _) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)


def _bar_chart(names: Sequence[str], title: str, total: int) -> tuple[Figure, Axes]:
    figure = _Picture((10, 1.5 + 0.26 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [_plain(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    part = f", the {len(names)} strongest of {total}" if len(names) < total else ""
    figure.suptitle(title + part, x=0.01, ha="left")
    return figure, axes


def _signed_bars(axes: Axes, sizes: pd.Series, positive: str, negative: str) -> None:
    axes.barh(range(len(sizes)), sizes, color=list(np.where(sizes < 0, _ORANGE, _BLUE)))
    axes.axvline(0, color="black", linewidth=0.6)
    keys = [Patch(color=_BLUE, label=positive), Patch(color=_ORANGE, label=negative)]
    axes.figure.legend(handles=keys, loc="outside lower right", ncols=2)


def _note_values(axes: Axes, notes: Iterable[object]) -> None:
    side = axes.secondary_yaxis("right")
    texts = [_plain("" if pd.isna(note) else note, 90) for note in notes]
    side.set_ticks(range(len(texts)), texts, color="#444444", fontsize=8)
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)

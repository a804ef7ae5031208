"""The dose-response curve, and the doses that rows had a chance of."""

from collections.abc import Iterator

from whymake.report.blocks import Block, Heading, Plot, View
from whymake.report.figures.style import BAD, MUTED, PRIMARY, panels
from whymake.report.wording import short


def section(view: View) -> Iterator[Block]:
    question = view.settings.question
    if "dose_response" not in view.findings or question is None or view.answer is None:
        return
    scale, reach = view.scale, view.findings["dose_reach"]
    curve = view.findings["dose_response"].select_dtypes("number").set_index("dose") * scale.factor
    shown = len(reach) > 0 and reach["unreached"].max() >= 0.005
    sizes = {"height_ratios": [3, 1], "sharex": True} if shown else {}
    figure, axes = panels(1 + shown, 1, 2.3 if shown else 3.4, **sizes)
    top = axes[0]
    for ends, alpha, label in (
        ("band", 0.12, "95% band for the whole curve"),
        ("ci", 0.22, "95% interval at one dose"),
    ):
        low, high = curve[f"{ends}_low"], curve[f"{ends}_high"]
        top.fill_between(curve.index, low, high, color=PRIMARY, alpha=alpha, lw=0, label=label)
    top.plot(curve["mean"], color=PRIMARY, marker="o" if len(curve) < 15 else "", label="Adjusted")
    top.plot(curve["unadjusted"], color=MUTED, linestyle="--", label="Before adjustment")
    top.set_ylabel(f"Mean {short(view.answer.outcome)}" + ", %" * scale.points)
    figure.legend(loc="outside upper center", ncols=4)
    caption = "The mean outcome if every row got the same dose, over the bulk of the doses given."
    if shown:
        axes[1].plot(reach["dose"], 100 * reach["unreached"], color=BAD)
        axes[1].set(ylabel="Out of reach, %", ylim=(0, None))
        caption += (
            " Below it, the share of rows that had almost no chance of each dose. Where that is "
            "high, the curve is the model's guess, and its band is too narrow."
        )
    axes[-1].set_xlabel(short(question.treatment, 60))
    yield Heading("The dose-response curve", 4)
    yield Plot(figure, "dose response", caption)

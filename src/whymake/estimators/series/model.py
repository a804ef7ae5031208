"""A Bayesian structural time series, fitted to the periods before the launch.

The outcome, or its logarithm or root, is a trend plus seasons plus control series plus noise. The
coefficients and the noise's size are integrated out exactly. The noise's shape and the scale are
averaged over a grid, so that a forecast allows for not knowing how far the series wanders. Only
the shrinkage of each season and of the controls is chosen, by the marginal likelihood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import median_filter
from scipy.optimize import minimize_scalar
from scipy.special import exprel, logsumexp, softmax

from whymake.data.interrupted import Series
from whymake.estimators.series.seasons import harmonics, season_lengths
from whymake.stats import kalman

Form = Literal["amounts", "roots", "logarithms"]
_SWINGS = (
    *((0, 1), (-0.3, 0), (0.25, 0), (0.45, 0), (0.62, 0), (0.76, 0), (0.88, 0)),
    *((0.7, 0.6), (0.9, 0.4), (0.9, 0.8)),
)
"""The persistence of the noise that dies away, and the share of its variance that is white."""
_STEADY, _WANDERS, _TURNS = 0.45, 0.35, 0.2
"""Prior chances that the trend is straight, that its level drifts, and that its slope does."""
_RANDOM_WALK = 5.0
"""The prior weight of a pure random walk. In a sample it often looks like a slow autoregression,
whose interval is far narrower, so it needs several times the weight of any one of those."""
_SIZES = (0.1, 0.5, 2.5, 15.0, 200.0)
"""Prior standard deviations of a coefficient, in those of a one-step forecast's error."""
_OUTLYING, _ROUNDS = 5.0, 3
_SHORT_SEASON = 24
_CLEARLY = 2.5
"""In standard errors."""
_BATCH = 16
"""The pairs of draws that share a model of the noise."""


@dataclass(frozen=True)
class Transform:
    """Box and Cox's, with a Jacobian of 1 on average so that likelihoods can be compared."""

    form: Form
    shift: float = 0.0
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, form: Form, y: np.ndarray) -> Self:
        shift = 3 / 8 * y[y > 0].min() if form == "roots" else 0.0  # Anscombe's, for counts
        slope = 1.0
        if form != "amounts":
            typical = np.exp(np.mean(np.log(y + shift)))
            slope = 1 / typical if form == "logarithms" else 0.5 / np.sqrt(typical)
        return cls(form, shift, cls(form, shift)(y).mean(), slope * (y.std() or 1.0))

    def __call__(self, y: np.ndarray) -> np.ndarray:
        if self.form != "amounts":
            y = np.log(y) if self.form == "logarithms" else np.sqrt(y + self.shift)
        return (y - self.centre) / self.unit

    def back(self, z: np.ndarray) -> np.ndarray:
        z = self.centre + self.unit * z
        if self.form == "logarithms":
            return np.exp(np.minimum(z, self.centre + 30))
        return z**2 - self.shift if self.form == "roots" else z


@dataclass(frozen=True)
class Regression:
    """The model on one scale."""

    transform: Transform
    columns: np.ndarray
    """Among the model's: the constant, the trend, the other terms, and last the outcome."""
    prior: np.ndarray
    """The standard deviations of the other terms' coefficients."""

    def posterior(
        self, filtered: kalman.Filtered, models: np.ndarray | slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each model of the noise, the restricted log likelihood and a Cholesky factor, whose
        last row holds the outcome's part."""
        products = filtered.products[models][:, self.columns[:, None], self.columns]
        determinant, place = filtered.log_determinant[models], np.arange(len(self.columns))
        precision = np.outer(np.exp(-determinant / filtered.seen), self.prior**-2.0)
        products[:, place[2:-1], place[2:-1]] += precision
        products[:, place, place] = products[:, place, place] * (1 + 1e-12) + 1e-12
        roots = np.linalg.cholesky(products)
        logs = np.log(roots[:, place, place])
        fit = -logs[:, :-1].sum(axis=1) - (filtered.seen - 2) * logs[:, -1]
        return fit + (np.log(precision).sum(axis=1) - determinant) / 2, roots


class Terms(NamedTuple):
    """Columns that are shrunk together, and the priors to choose among."""

    columns: np.ndarray
    priors: list[np.ndarray]


@dataclass(frozen=True)
class Model:
    """What the past shows of a series. The likeliest scale comes first."""

    columns: np.ndarray
    """Periods by the terms and the outcome, on each scale."""
    noisiness: np.ndarray
    """Each period's relative white noise: NaN in a gap, and at an outlier of the past."""
    volatility: np.ndarray
    """Each period's relative size of all the noise, which only the forecast allows for."""
    noise: kalman.NoiseModels
    log_prior: np.ndarray
    regressions: tuple[Regression, ...]
    latest: kalman.Filtered
    """What the whole past tells."""
    fitted: np.ndarray
    """Each earlier period's forecast from the one before, in the outcome's units."""
    seasons: tuple[float, ...]
    """The lengths of those that the likeliest regression keeps."""
    parts: dict[str, np.ndarray]
    """What each control series adds to that regression, on its scale."""
    shocks: np.ndarray
    """By how much each earlier period was an outlier: for logarithms, as a share. Otherwise 0."""
    trend: tuple[float, float, float]
    """The chances that the trend is straight, that its level drifts, and that its slope does."""

    @property
    def form(self) -> Form:
        return self.regressions[0].transform.form

    def filtered(self, origins: Sequence[int]) -> Iterator[kalman.Filtered]:
        return kalman.run(self.columns, self.noisiness, self.noise, origins)

    def forecast(
        self, filtered: kalman.Filtered, stop: int, draws: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Periods by draws of the outcome, from the origin up to `stop`, without outliers.

        Draws come in antithetic pairs, so that their centre has almost no simulation error.
        """
        fits, roots = zip(*(each.posterior(filtered) for each in self.regressions), strict=True)
        chances = softmax(np.array(fits) + self.log_prior).cumsum()
        batches = draws // (2 * _BATCH)
        picks = np.searchsorted(chances, (np.arange(batches) + 0.5) / batches)
        scales, models = np.divmod(picks, len(self.log_prior))
        paths = []
        for scale in np.unique(scales):
            regression, own = self.regressions[scale], models[scales == scale]
            centre, error = self._draw(regression, roots[scale][own], own, filtered, stop, rng)
            paths.append(regression.transform.back(np.hstack([centre + error, centre - error])))
        return np.hstack(paths)

    def _draw(
        self,
        regression: Regression,
        roots: np.ndarray,
        models: np.ndarray,
        filtered: kalman.Filtered,
        stop: int,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of these models of the noise, a batch of the expected path and of its errors."""
        ahead, terms = slice(filtered.origin, stop), regression.columns[:-1]
        x, states = self.columns[ahead][:, terms], filtered.states[:, models].transpose(1, 0, 2)
        normal = rng.standard_normal((len(models), len(terms) + 3, _BATCH))
        # The first column is for the coefficients' means, and the others for their errors.
        given = np.concatenate([roots[:, -1, :-1, None], normal[:, 3:]], axis=2)
        slopes = np.linalg.solve(roots[:, :-1, :-1].transpose(0, 2, 1), given)
        starts = -states[:, :, terms] @ slopes
        starts[:, :, 0] += states[:, :, regression.columns[-1]]
        values, vectors = np.linalg.eigh(filtered.covariance[models])
        starts[:, :, 1:] += (vectors * np.sqrt(values.clip(0))[:, None]) @ normal[:, :3]
        swing, level, slope = starts[:, :, 0].T
        steps = np.arange(len(x))[:, None]
        centre = x @ slopes[:, :, 0].T + swing * self.noise.persistence[models] ** steps
        centre += level + slope * steps
        noise, each = self.noise.take(models.repeat(_BATCH)), roots[:, -1, -1].repeat(_BATCH)
        noisiness = np.nan_to_num(self.noisiness[ahead], nan=1.0)
        error = kalman.simulate(np.hstack(list(starts[:, :, 1:])), noise, noisiness, rng)
        error += x @ np.hstack(list(slopes[:, :, 1:]))
        size = each / np.sqrt(rng.chisquare(filtered.seen - 2, len(each)))
        louder = self.volatility[ahead] / np.sqrt(np.mean(self.volatility[: ahead.start] ** 2))
        return centre.repeat(_BATCH, axis=1), np.outer(louder, size) * error


def fit_model(series: Series) -> Model:
    """Outliers are set aside, the wildest first, since each one hides the smaller ones."""
    y = series.y[series.past]
    # A rare zero among large values is an outage, which should not rule out logarithms.
    outages = y.min() == 0 and np.mean(y == 0) < 0.03 and y[y > 0].min() > np.median(y) / 10
    outliers = series.past & (series.y == 0) & outages
    for _ in range(_ROUNDS):
        model, found = _fit(series, outliers)
        if not found.any() or not np.ptp(series.y[series.past & ~outliers & ~found]):
            break
        outliers = outliers | found
    return model


def _fit(series: Series, outliers: np.ndarray) -> tuple[Model, np.ndarray]:
    """The model without these outliers, and those that it then reveals."""
    used, origin = series.past & ~outliers, series.origin
    y = np.where(used, series.y, np.nan)
    least = y[used].min()
    forms: list[Form] = ["amounts"]
    if least >= 0:
        forms.append("logarithms" if least > 0 else "roots")
    transforms = [Transform.of(form, y[used]) for form in forms]
    lengths = season_lengths(series, transforms[-1](y[:origin]))
    columns, layouts = _columns(series, y, lengths, transforms)
    # Only part of a ratio's noise is that of sampling, which falls as its denominator grows.
    weights = np.where(series.seen & ~outliers, series.w, np.nan)
    noisiness = (1 + np.median(weights[used]) / weights) / 2
    noise, log_prior = _noise_models(origin)
    (filtered,) = kalman.run(columns, noisiness, noise, [origin])
    chosen = [
        _shrink(filtered, log_prior, transform, *layout)
        for transform, layout in zip(transforms, layouts, strict=True)
    ]
    fits, roots = zip(*(each.posterior(filtered) for each in chosen), strict=True)
    chances = softmax(np.array(fits) + log_prior)
    order = [k for k in np.argsort(-chances.sum(axis=1)) if chances[k].sum() > 1e-3]
    top, best = chosen[order[0]], int(chances[order[0]].argmax())
    root, transform = roots[order[0]][best], top.transform
    slopes = np.zeros(columns.shape[1])
    slopes[top.columns] = [*solve_triangular(root[:-1, :-1].T, root[-1, :-1]), -1]
    residuals = -columns[:origin] @ slopes
    z, learnt = columns[:origin, top.columns[-1]], used[:origin]
    surprises = filtered.innovations[:, best] @ slopes * np.sqrt(filtered.variances[:, best])
    level = np.interp(np.arange(origin), np.flatnonzero(learnt), _running_median(residuals[learnt]))
    usual = transform.back(z - residuals + level)
    shocks = np.where(outliers[:origin], series.y[:origin] - usual, 0.0)
    spikes = np.where(used, np.resize(abs(residuals - level), len(y)) / np.sqrt(noisiness), 0.0)
    limit = max(_OUTLYING * np.quantile(spikes[used], 0.8) / 1.28, spikes.max() / 4, 1e-6)
    groups = layouts[order[0]][0]
    controls = groups[-1].columns if series.controls else []
    kept = np.unique(np.concatenate([chosen[k].columns for k in order]))
    drifts = [float(chances[:, steps > 0].sum()) for steps in noise.steps[1:]]
    model = Model(
        columns[:, kept],
        noisiness,
        _volatility(filtered.innovations[learnt, best] @ slopes, columns[:, 1], used),
        noise,
        log_prior,
        tuple(replace(chosen[k], columns=np.searchsorted(kept, chosen[k].columns)) for k in order),
        filtered.of_columns(kept),
        np.where(learnt, transform.back(z + surprises), usual),
        tuple(n for n, own in zip(lengths, groups, strict=False) if slopes[own.columns].any()),
        {n: slopes[k] * columns[:, k] for n, k in zip(series.controls, controls, strict=True)},
        shocks / usual if transform.form == "logarithms" else shocks,
        (1 - sum(drifts), drifts[0], drifts[1]),
    )
    return model, spikes > limit


def _running_median(values: np.ndarray) -> np.ndarray:
    return median_filter(values, 9, mode="mirror")


def _columns(
    series: Series, y: np.ndarray, lengths: Sequence[float], transforms: Sequence[Transform]
) -> tuple[np.ndarray, list[tuple[list[Terms], int]]]:
    """Every column, and for each scale its groups of terms and the place of its outcome."""
    time, used = np.arange(len(y)), ~np.isnan(y)
    columns, seasons, layouts = [np.ones(len(y)), time / series.origin - 0.5], [], []

    def add(terms: Sequence[np.ndarray], shapes: Sequence[np.ndarray]) -> Terms:
        columns.extend(terms)
        places = np.arange(len(columns) - len(terms), len(columns))
        return Terms(places, [size * shape for shape in shapes for size in _SIZES])

    for index, length in enumerate(lengths):
        terms, orders = harmonics(time, length, lengths[:index])
        seasons.append(add(list(terms.T), [orders**-decay for decay in (0.0, 1.0, 2.5)]))
    for transform in transforms:
        growth = _growth(y, columns[1], lengths) if transform.form == "roots" else []
        controls = [_alike(x, transform.form, used) for x in series.controls.values()]
        groups = seasons + [add(own, [np.ones(len(own))]) for own in (*growth, controls) if own]
        layouts.append((groups, len(columns)))
        columns.append(transform(y))
    return np.nan_to_num(np.column_stack(columns)), layouts


def _growth(y: np.ndarray, trend: np.ndarray, lengths: Sequence[float]) -> list[list[np.ndarray]]:
    """Zeros rule out logarithms, but not growth by percentages. On the scale of roots that takes a
    curve, at the outcome's own rate of growth, and short seasons that grow along it."""
    used = ~np.isnan(y)
    curve = trend * exprel(np.minimum(_rate(y[used], trend[used]) * trend / 2, 30))
    curve = (curve - curve[used].mean()) / curve[used].std()
    seasons = [
        harmonics(np.arange(len(y)), length, lengths[:index])[0]
        for index, length in enumerate(lengths)
        if length <= _SHORT_SEASON
    ]
    return [[curve], *(list(curve * terms.T) for terms in seasons)]


def _rate(values: np.ndarray, time: np.ndarray) -> float:
    """The slope of a Poisson regression on time."""
    centred = time - np.average(time, weights=values)
    return float(minimize_scalar(lambda rate: logsumexp(rate * centred), bounds=(-15, 15)).x)


def _volatility(errors: np.ndarray, trend: np.ndarray, used: np.ndarray) -> np.ndarray:
    """If the past's one-step errors clearly grow on the model's scale, the noise is taken to grow
    at their rate, for up to a quarter as long again. It is never taken to shrink."""
    sizes, time = abs(errors), trend[used]
    if not np.ptp(sizes) or np.corrcoef(sizes, time)[0, 1] * np.sqrt(len(time)) < _CLEARLY:
        return np.ones(len(trend))
    return np.exp(_rate(sizes, time) * np.minimum(trend, trend[0] + 1.25))


def _alike(x: np.ndarray, form: Form, used: np.ndarray) -> np.ndarray:
    """A control series on the outcome's scale if its values allow, and standardised."""
    least = np.nanmin(x)
    if least > 0 if form == "logarithms" else least >= 0 and form == "roots":
        x = np.log(x) if form == "logarithms" else np.sqrt(x)
    return (x - x[used].mean()) / (x[used].std() or np.nanstd(x))


def _shrink(
    filtered: kalman.Filtered,
    log_prior: np.ndarray,
    transform: Transform,
    groups: Sequence[Terms],
    outcome: int,
) -> Regression:
    """Each group in turn takes its likeliest prior, or is left out."""

    def regression(priors: Sequence[np.ndarray | None]) -> Regression:
        kept = [(g.columns, p) for g, p in zip(groups, priors, strict=True) if p is not None]
        columns = np.concatenate([[0, 1], *(own for own, _ in kept), [outcome]])
        return Regression(transform, columns, np.concatenate([[], *(p for _, p in kept)]))

    chosen: list[np.ndarray | None] = [group.priors[2] for group in groups]
    for index in np.argsort([-len(group.columns) for group in groups], kind="stable"):
        priors = [None, *groups[index].priors]
        options = [regression([*chosen[:index], p, *chosen[index + 1 :]]) for p in priors]
        # The noise is likely to lie between what it is without the group, and with it unshrunk.
        ends = (options[k].posterior(filtered)[0] + log_prior for k in (0, -2))
        models = np.unique([np.argsort(-fit)[:5] for fit in ends])
        fits = [logsumexp(o.posterior(filtered, models)[0] + log_prior[models]) for o in options]
        chosen[index] = priors[int(np.argmax(fits))]
    return regression(chosen)


def _noise_models(periods: int) -> tuple[kalman.NoiseModels, np.ndarray]:
    """The grid, and its log prior. Drift runs from what so long a past barely shows, upward."""
    rows: list[tuple[float, ...]] = [(0.01, 0, 0, 1, 0, _RANDOM_WALK)]
    for persistence, white in _SWINGS:
        step = (1 - white) * (1 - persistence**2)
        lasting = white + step / (1 - persistence) ** 2  # The long-run variance
        levels = lasting * np.geomspace((5 / periods) ** 2, 30, 8)
        slopes = lasting * np.geomspace((5 / periods) ** 4, 0.3, 7)
        # Beside a fast drift, persistence could not be told from white noise.
        most = None if not persistence else 5 if 0 < persistence < 0.5 else 3
        share = 1.0 if persistence else 3.0
        rows.append((white, persistence, step, 0, 0, share * _STEADY))
        rows += [(white, persistence, step, q, 0, share * _WANDERS / 5) for q in levels[:most]]
        rows += [(white, persistence, step, 0, q, share * _TURNS / 5) for q in slopes[:most]]
    table = np.array(rows).T
    return kalman.NoiseModels(table[0], table[1], table[2:5]), np.log(table[5])

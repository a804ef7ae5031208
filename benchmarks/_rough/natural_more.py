"""Sound studies with a filter, a cutoff or an instrument.

The truth is the average effect in the filtered population, or else the local effect.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import Case


def _graph(treatment, outcome, *edges, **data):
    question = {"treatment": treatment, "outcome": outcome}
    return {"question": question, "graph": "\n".join(edges), **({"data": data} if data else {})}


def _cutoff(running, cutoff, outcome, treatment=None, **more):
    question = {"outcome": outcome, **({"treatment": treatment} if treatment else {})}
    design = {"kind": "discontinuity", "running": running, "cutoff": cutoff, **more}
    return {"question": question, "design": design}


def _instrument(instrument, treatment, outcome, **data):
    edges = f"{instrument} -> {treatment} -> {outcome}", f"{treatment} <-> {outcome}"
    return _graph(treatment, outcome, *edges, **data)


def latest_harvest_only(rng):
    """Fertiliser and yield over three years, filtered to the last, when it worked best."""
    year = rng.integers(2021, 2024, 2400)
    late, soil = year - 2021, rng.beta(3, 3, 2400)
    rain = 300 + 60 * late + rng.gamma(6, 30, 2400)
    fertiliser = 40 + 10 * late + 50 * soil + rain / 10 + rng.uniform(0, 60, 2400)
    crop = 8 * late + 30 * soil + rain / 25 + (0.1 + 0.05 * late) * fertiliser
    table = pd.DataFrame({"year": year, "soil": soil, "rain": rain, "fertiliser": fertiliser})
    edges = "year -> rain", "year, soil, rain -> fertiliser, crop", "fertiliser -> crop"
    settings = _graph("fertiliser", "crop", *edges, where="year > 2022")
    return table.assign(crop=crop + rng.normal(0, 5, 2400)), settings, 0.2


def paying_mobile_users_only(rng):
    """Onboarding and renewal, filtered to one value each of two of the three confounders."""
    paying, device = rng.binomial(1, 0.6, 4000), rng.choice(["mobile", "mobile", "desktop"], 4000)
    mobile, logins = device == "mobile", rng.binomial(20, 0.25 + 0.2 * paying)
    onboarded = rng.binomial(1, expit(0.2 * logins + 0.5 * paying - 0.6 * mobile - 1.6))
    chance = 0.15 + 0.02 * logins + 0.15 * paying - 0.1 * mobile
    renewed = rng.binomial(1, chance + (0.04 + 0.1 * paying) * onboarded)
    table = pd.DataFrame({"paying": paying, "device": device, "logins": logins})
    causes = "paying -> logins", "paying, device, logins -> onboarded, renewed"
    where = 'paying == 1 and device != "desktop"'
    settings = _graph("onboarded", "renewed", *causes, "onboarded -> renewed", where=where)
    return table.assign(onboarded=onboarded, renewed=renewed), settings, 0.14


def status_from_twelve_flights(rng):
    """Gold status from the twelfth flight on, and spending that levels off with flights."""
    flights = rng.poisson(rng.gamma(4, 3.2, 90_000))
    spend = 900 * (1 - np.exp(-flights / 10)) + 25 * (flights >= 12) + rng.gamma(4, 70, 90_000)
    table = pd.DataFrame({"flights": flights, "spend": spend})
    return table, _cutoff("flights", 12, "spend"), 25


def classes_below_a_quiz_mark(rng):
    """Extra classes at 13 marks of 30 or fewer, and a pass rate that is S-shaped in the mark."""
    mark = rng.binomial(30, rng.beta(2.5, 2.5, 100_000))
    chance = 0.05 + 0.8 * expit((mark - 16) / 4) + 0.07 * (mark <= 13)
    table = pd.DataFrame({"mark": mark, "passed": rng.binomial(1, chance)})
    return table, _cutoff("mark", 13, "passed", treated_side="below"), 0.07


def audits_above_a_turnover(rng):
    """Audits for firms with a turnover of 400 or more, where turnover has a Pareto tail."""
    turnover = 700 * rng.pareto(1.4, 30_000)
    errors = rng.poisson(3 + 6 * turnover / (turnover + 1500) - 0.8 * (turnover >= 400))
    table = pd.DataFrame({"turnover": turnover, "errors": errors})
    return table, _cutoff("turnover", 400, "errors"), -0.8


def grants_below_a_savings_limit(rng):
    """A grant, mostly taken up below a limit on savings, whose distribution is log-logistic."""
    savings, keen = 9000 * np.exp(rng.logistic(0, 0.7, 40_000)), rng.random(40_000)
    grant = (keen > np.where(savings <= 6000, 0.25, 0.92)) * 1
    chance = 0.15 + 0.35 * savings / (savings + 15_000) + 0.2 * keen + 0.15 * grant
    table = pd.DataFrame({"savings": savings, "grant": grant, "enrolled": rng.binomial(1, chance)})
    return table, _cutoff("savings", 6000, "enrolled", "grant", treated_side="below"), 0.15


def reminders_by_clinic(rng):
    """Vaccine reminders drawn for 7 of 24 clinics, whose sizes run from 40 to 800 patients."""
    clinic = np.repeat(np.arange(24), np.geomspace(40, 800, 24).astype(int))
    reminded, frailty = (rng.permutation(24) < 7)[clinic] * 1, rng.random(len(clinic))
    vaccinated = (frailty > 0.8 - 0.55 * reminded) * 1
    chance = 0.2 + 0.3 * frailty + rng.uniform(0, 0.2, 24)[clinic] - 0.15 * vaccinated
    table = pd.DataFrame({"clinic": clinic, "reminded": reminded, "vaccinated": vaccinated})
    settings = _instrument("reminded", "vaccinated", "ill", cluster="clinic")
    return table.assign(ill=rng.binomial(1, chance)), settings, -0.15


def freight_costs_by_depot(rng):
    """Prices moved by a skewed freight cost, which is shared within each of 18 unequal depots."""
    depot = np.repeat(np.arange(18), 25 + rng.geometric(1 / 130, 18))
    freight, demand = rng.gamma(2, 1.5, 18)[depot], rng.normal(size=len(depot))
    price = 20 + freight + demand + rng.uniform(-2, 2, len(depot))
    sales = 200 - 3 * price + 6 * demand + rng.normal(0, 4, 18)[depot]
    table = pd.DataFrame({"depot": depot, "freight": freight, "price": price})
    settings = _instrument("freight", "price", "sales", cluster="depot")
    return table.assign(sales=sales + rng.normal(0, 6, len(depot))), settings, -3


def judges_and_reoffending(rng):
    """Nine judges whose detentions harm low risks and help high ones, by 0.1 at the centre."""
    judge = rng.choice(9, 20_000, p=np.array([3, 2, 2, 1, 2, 1, 2, 2, 3]) / 18)
    safety = rng.random(20_000)
    detained = (safety < np.linspace(0.08, 0.82, 9)[judge]) * 1
    chance = 0.6 - 0.5 * safety + detained * (0.1 + 1.3 * (safety - 0.45))
    table = pd.DataFrame({"judge": [f"judge {k}" for k in judge], "detained": detained})
    settings = _instrument("judge", "detained", "reoffended")
    return table.assign(reoffended=rng.binomial(1, chance)), settings, 0.1


def caseworkers_and_earnings(rng):
    """Fourteen numbered caseworkers; the gain from training falls through 150 as they get laxer."""
    caseworker, reluctance = rng.integers(14, size=9000), rng.logistic(size=9000)
    trained = (reluctance < np.linspace(-2, 2, 14)[caseworker]) * 1
    gain = 150 - 500 * np.tanh(reluctance)
    earnings = 1500 - 60 * reluctance + trained * gain + rng.gamma(3, 150, 9000)
    table = pd.DataFrame({"caseworker": 101 + caseworker, "trained": trained, "earnings": earnings})
    return table, _instrument("caseworker", "trained", "earnings", categorical=["caseworker"]), 150


CASES = {
    "latest_harvest_only": Case(latest_harvest_only, kind="one_region", draws=50),
    "paying_mobile_users_only": Case(paying_mobile_users_only, kind="one_region", draws=50),
    "status_from_twelve_flights": Case(status_from_twelve_flights, kind="visit_counts"),
    "classes_below_a_quiz_mark": Case(classes_below_a_quiz_mark, kind="visit_counts"),
    "audits_above_a_turnover": Case(audits_above_a_turnover, kind="income_cutoff"),
    "grants_below_a_savings_limit": Case(grants_below_a_savings_limit, kind="income_cutoff"),
    "reminders_by_clinic": Case(reminders_by_clinic, kind="instrument_by_cluster"),
    "freight_costs_by_depot": Case(freight_costs_by_depot, kind="instrument_by_cluster"),
    "judges_and_reoffending": Case(judges_and_reoffending, kind="examiners"),
    "caseworkers_and_earnings": Case(caseworkers_and_earnings, kind="examiners"),
}

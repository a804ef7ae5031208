"""What-if questions about awkward outcomes.

The truth is the change in the population's mean of `y`, which an `intervention` estimates.
"""

import numpy as np
import pandas as pd

from benchmarks._rough import Case


def _what_if(variable, change, *edges):
    return {"graph": "\n".join(edges), "scenarios": {"change": {variable: change}}}


def revenue_with_a_long_tail(rng):
    """Log-normal revenue, with an elasticity of 0.6 to an advertising budget that rises 25%."""
    size = rng.normal(size=1500)
    adverts = np.exp(2 + 0.4 * size + rng.normal(0, 0.5, 1500))
    y = adverts**0.6 * np.exp(3 + 0.3 * size + rng.normal(0, 1.2, 1500))
    mean = np.exp(4.2 + (0.54**2 + 0.3**2 + 1.2**2) / 2)
    settings = _what_if("adverts", {"multiply": 1.25}, "size -> adverts, y", "adverts -> y")
    table = pd.DataFrame({"size": size, "adverts": adverts, "y": y})
    return table, settings, mean * (1.25**0.6 - 1)


def repair_bills_with_a_pareto_tail(rng):
    """Repair bills with a Pareto tail, which grow with a delay that a faster response shortens."""
    response = rng.uniform(2, 10, 2000)
    delay = response + rng.uniform(0, 6, 2000)
    y = 200 * np.exp(0.15 * delay) * (1 + rng.pareto(2.3, 2000))
    growth = np.exp(0.3) * np.expm1(1.2) / 1.2 * np.expm1(0.9) / 0.9
    settings = _what_if("response", {"add": -1}, "response -> delay -> y")
    table = pd.DataFrame({"response": response, "delay": delay, "y": y})
    return table, settings, 200 * growth * 2.3 / 1.3 * np.expm1(-0.15)


def injuries_that_are_mostly_zero(rng):
    """Injuries at sites, mostly none, which fall by 30% with each further hour of training."""
    hazard = rng.binomial(1, 0.3, 1800)
    training = hazard + rng.uniform(0, 6, 1800)
    y = rng.poisson(1.2 * 3.0**hazard * 0.7**training)
    mean = 1.2 * (0.7 + 0.3 * 3 * 0.7) * (0.7**6 - 1) / (6 * np.log(0.7))
    settings = _what_if("training", {"add": 1}, "hazard -> training, y", "training -> y")
    return pd.DataFrame({"hazard": hazard, "training": training, "y": y}), settings, -0.3 * mean


def tickets_from_overdispersed_faults(rng):
    """Overdispersed faults, each raising 0.8 tickets on average, had every device been patched."""
    age = rng.uniform(0, 4, 1200)
    patched = rng.binomial(1, 0.7 - 0.1 * age)
    faults = rng.poisson((1 + age) * 0.4**patched * rng.gamma(1.5, 1 / 1.5, 1200))
    unpatched = 0.3 + 0.4 * 2 + 0.1 * 16 / 3  # The mean of (0.3 + 0.1 age) (1 + age).
    edges = "age -> patched, faults", "patched -> faults -> y"
    table = pd.DataFrame({"age": age, "patched": patched, "faults": faults})
    table["y"] = rng.poisson(0.8 * faults)
    return table, _what_if("patched", {"set": 1}, *edges), -0.6 * 0.8 * unpatched


def shipping_free_from_fifty(rng):
    """Margin per order, which drops by 8 once the basket reaches 50; baskets grow by 5."""
    basket, weight = 10 + rng.exponential(30, 2000), rng.gamma(3, 1, 2000)
    y = 0.2 * basket - 0.5 * weight - 8 * (basket >= 50) + rng.normal(0, 1.5, 2000)
    crossing = np.exp(-35 / 30) - np.exp(-40 / 30)
    settings = _what_if("basket", {"add": 5}, "basket, weight -> y")
    return pd.DataFrame({"basket": basket, "weight": weight, "y": y}), settings, 1 - 8 * crossing


def spoilage_above_eight_degrees(rng):
    """Spoilage that leaps by 20 once a lorry passes 8 degrees; its thermostat is turned down."""
    summer = rng.binomial(1, 0.5, 1500)
    thermostat = summer + rng.uniform(3, 7, 1500)
    heat = thermostat + rng.uniform(0, 2, 1500)
    y = 2 * summer + 20 * (heat > 8) + rng.gamma(4, 1, 1500)
    # The share above 8 degrees falls from 1/16 to 1/64 in winter, and from 1/4 to 9/64 in summer.
    edges = "summer -> thermostat, y", "thermostat -> heat -> y"
    table = pd.DataFrame({"summer": summer, "thermostat": thermostat, "heat": heat, "y": y})
    return table, _what_if("thermostat", {"add": -0.5}, *edges), -20 * (3 / 64 + 7 / 64) / 2


_SHAPES = {
    "whatif_heavy_tails": (revenue_with_a_long_tail, repair_bills_with_a_pareto_tail),
    "whatif_counts": (injuries_that_are_mostly_zero, tickets_from_overdispersed_faults),
    "whatif_step": (shipping_free_from_fifty, spoilage_above_eight_degrees),
}
CASES = {
    draw.__name__: Case(draw, kind, scenario="intervention")
    for kind, draws in _SHAPES.items()
    for draw in draws
}

"""Sound studies that adjust for confounders. The truth is the population's average effect."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._rough import Case


def _study(treatment, outcome, confounders, **more):
    question = {"treatment": treatment, "outcome": outcome}
    return {"question": question, "confounders": list(confounders), **more}


def schools_alone_in_their_district(rng):
    """Tutoring drawn for 24 of 56 unequal schools, eight of them a district's only one."""
    school = np.repeat(np.arange(56), rng.integers(15, 60, 56))
    district = np.r_[np.arange(8), 8 + np.arange(48) % 3]
    tutoring = (rng.permutation(56) < 24)[school] * 1
    prior = rng.uniform(0, 100, len(school)).round()
    chance = 0.1 + 0.55 * rng.beta(2, 2, 56)[school] + 0.002 * prior + 0.1 * tutoring
    table = pd.DataFrame({"school": school, "district": [f"d{k}" for k in district[school]]})
    table = table.assign(prior=prior, tutoring=tutoring, passed=rng.binomial(1, chance))
    more = {"covariates": ["district", "prior"], "data": {"cluster": "school"}}
    return table, _study("tutoring", "passed", [], **more), 0.1


def villages_with_rare_soils(rng):
    """A subsidy set for each of 70 villages by its rainfall; three have a soil of their own."""
    village = np.repeat(np.arange(70), 8 + rng.poisson(12, 70))
    soil = np.array(["peat", "chalk", "silt", *rng.choice(["clay", "loam", "sand"], 67)])
    rain = rng.gamma(16, 50, 70).round()
    subsidy = (rain / 50 + rng.uniform(0, 30, 70)).round(1)
    usual = 20 + rain / 100 + 3 * (soil == "loam") + 0.25 * subsidy + rng.logistic(0, 2, 70)
    table = pd.DataFrame({"soil": soil, "rain": rain, "subsidy": subsidy}).iloc[village]
    table = table.assign(village=village, harvest=usual[village] + rng.gamma(4, 1.5, len(village)))
    settings = _study("subsidy", "harvest", ["soil", "rain"], data={"cluster": "village"})
    return table.reset_index(drop=True), settings, 0.25


def doctors_with_few_patients(rng):
    """A drug that 350 doctors, with four to nine patients each, favour to different degrees."""
    doctor = np.repeat(np.arange(350), rng.integers(4, 10, 350))
    n, area = len(doctor), rng.uniform(-1.7, 1.7, 350)[doctor]
    age = (60 + 7 * area + rng.normal(0, 8, n)).round()
    drug = rng.binomial(1, 0.12 + 0.76 * expit(area + (age - 60) / 12))
    pressure = 110 + 0.5 * age + 12 * area - 4 * drug + 4 * rng.standard_t(6, n)
    table = pd.DataFrame({"doctor": [f"dr{k}" for k in doctor], "age": age, "drug": drug})
    return table.assign(pressure=pressure), _study("drug", "pressure", ["doctor", "age"]), -4


def products_with_few_listings(rng):
    """Discounts and units sold for 550 products, most of them listed two to four times."""
    product = np.repeat(np.arange(550), 1 + rng.geometric(0.35, 550))
    n, appeal = len(product), rng.gamma(3, 1, 550)[product]
    photos = rng.poisson(1 + 2 * appeal)
    rating = 2 + appeal / 5 + rng.uniform(0, 1.5, n)
    discount = 1.2 * photos + 3 * rating + rng.uniform(0, 10, n)
    units = rng.poisson(12 * appeal + 1.5 * photos + 2 * rating + 0.4 * discount)
    table = pd.DataFrame({"product": [f"sku{k}" for k in product], "photos": photos})
    table = table.assign(rating=rating, discount=discount, units=units)
    return table, _study("discount", "units", ["product", "photos", "rating"]), 0.4


def credit_files_with_codes(rng):
    """Credit limits and spending, where six ratios hold -99999 or -88888 if none is on file."""
    ratios, draw = rng.beta(2, 3, (1400, 6)), rng.random((1400, 6))
    code = np.select([draw < 0.04, draw < 0.06], [-99999, -88888], 0)
    standing = np.where(code < 0, 0.25, ratios) @ [3, 2.5, 2, 2, 1.5, 1]
    limit = 2 + standing + rng.gamma(4, 0.4, 1400)
    spend = 100 + 90 * standing + 25 * limit + rng.normal(0, 25, 1400)
    table = pd.DataFrame(np.where(code < 0, code, ratios)).add_prefix("ratio_")
    return table.assign(limit=limit, spend=spend), _study("limit", "spend", table), 25


def meters_with_stray_readings(rng):
    """Insulation and energy bills, where each of three readings is 1e10 in two ordinary homes."""
    readings = rng.gamma(9, [12, 400, 5], (900, 3))
    homes, columns = rng.choice(900, 6, replace=False), np.arange(6) % 3
    readings[homes, columns] = np.array([108, 3600, 45])[columns]
    need = (readings / [108, 3600, 45] - 1).sum(axis=1)
    insulated = rng.binomial(1, 0.08 + 0.8 * expit(2.5 * need - 0.4))
    bill = 1500 + 500 * need - 120 * insulated + rng.laplace(0, 50, 900)
    readings[homes, columns] = 1e10
    table = pd.DataFrame(readings, columns=["floor_area", "last_year_kwh", "house_age"])
    return table.assign(insulated=insulated, bill=bill), _study("insulated", "bill", table), -120


def many_diagnosis_flags(rng):
    """Home care and days to recover, both raised a little by each of 140 yes/no diagnoses."""
    share = np.linspace(0.08, 0.4, 140)
    flags = rng.binomial(1, share, (900, 140))
    burden = (flags - share) @ rng.uniform(0.1, 0.3, 140)
    care = rng.binomial(1, expit(0.9 * burden - 0.3))
    days = 20 + 4 * burden - 2 * care + rng.gamma(4, 2, 900)
    table = pd.DataFrame(flags).add_prefix("diagnosis_")
    return table.assign(care=care, days=days), _study("care", "days", table), -2


def many_survey_items(rng):
    """Hours of training and pay, both moved a little, up or down, by 90 five-point answers."""
    items = rng.integers(1, 6, (450, 90))
    drive = (items - 3) @ rng.choice([-0.075, 0.075], 90)
    hours = 20 + 4 * drive + rng.uniform(-8, 8, 450)
    pay = 600 + 50 * drive + 3 * hours + rng.logistic(0, 30, 450)
    table = pd.DataFrame(items).add_prefix("item_")
    return table.assign(hours=hours, pay=pay), _study("hours", "pay", table), 3


def rare_gifts_in_a_small_arm(rng):
    """A letter sent to 7% of 14,000 people, of whom 3% give, mostly little and some a lot."""
    letter = rng.binomial(1, 0.07, 14_000)
    gave = rng.binomial(1, 0.03 + 0.003 * letter)
    amount = rng.choice([10, 25, 100, 1000], 14_000, p=[0.5, 0.32, 0.15, 0.03])
    table = pd.DataFrame({"letter": letter, "gift": gave * amount})
    return table, _study("letter", "gift", []), 0.003 * 58


def rare_claims_with_confounders(rng):
    """Rare, long-tailed claims; nine in ten homes have an alarm, the more so if at risk."""
    urban, rooms = rng.binomial(1, 0.4, 3000), rng.integers(2, 9, 3000)
    alarm = rng.binomial(1, expit(1.2 + 0.5 * urban + 0.15 * rooms))
    chance = (0.03 + 0.03 * urban + 0.006 * rooms) * (1 - 0.1 * alarm)
    claim = rng.binomial(1, chance) * 400 * rng.weibull(0.5, 3000)
    table = pd.DataFrame({"urban": urban, "rooms": rooms, "alarm": alarm, "claim": claim})
    return table, _study("alarm", "claim", ["urban", "rooms"]), -0.1 * 0.072 * 800


CASES = {
    "schools_alone_in_their_district": Case(
        schools_alone_in_their_district, kind="lone_regions", draws=50
    ),
    "villages_with_rare_soils": Case(villages_with_rare_soils, kind="lone_regions", draws=50),
    "doctors_with_few_patients": Case(doctors_with_few_patients, kind="small_levels", draws=50),
    "products_with_few_listings": Case(products_with_few_listings, kind="small_levels", draws=50),
    "credit_files_with_codes": Case(credit_files_with_codes, kind="sentinel_codes", draws=50),
    "meters_with_stray_readings": Case(meters_with_stray_readings, kind="sentinel_codes", draws=50),
    "many_diagnosis_flags": Case(many_diagnosis_flags, kind="weak_confounders", draws=50),
    "many_survey_items": Case(many_survey_items, kind="weak_confounders", draws=50),
    "rare_gifts_in_a_small_arm": Case(rare_gifts_in_a_small_arm, kind="sparse_revenue"),
    "rare_claims_with_confounders": Case(
        rare_claims_with_confounders, kind="sparse_revenue", draws=50
    ),
}

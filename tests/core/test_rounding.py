import random
from decimal import Decimal

import pytest

from gate.core import rounding
from gate.core.run import band
from gate.core.spend import dollars, dollars_compared


@pytest.mark.parametrize(
    ("shown", "text"),
    [
        (rounding.score(0.625), "0.63"),
        (rounding.score(0.145), "0.15"),  # as a float it lies just under the half
        (rounding.score(0.7 + 0.1), "0.80"),
        (rounding.score(0.799), "0.799"),
        (rounding.score(0.996), "0.996"),
        (rounding.score(0.004), "0.004"),
        (rounding.score(0.84996, 0.85), "0.84996"),
        (rounding.score(0.624, 0.624), "0.624"),
        (rounding.in_full(0.805), "0.805"),
        (rounding.percent(2 / 3), "67%"),
        (rounding.percent(2 / 3, 0.67), "66.7%"),
        (rounding.percent(0.125), "13%"),
        (rounding.percent(249 / 250), "99.6%"),
        (rounding.percent(12.5), "1,250%"),
        (rounding.change(-0.001), "-0.001"),
        (rounding.change(-1e-12), "+0.00"),
        (rounding.change(-0.625), "-0.63"),
        (rounding.number(500.3, 500, places=0), "500.3"),
        (dollars(0.0501, 0.05), "$0.0501"),
        (dollars_compared(0.011, 0.014), ("$0.0110", "$0.0140")),
    ],
)
def test_figures(shown, text):
    assert shown == text


def test_what_is_shown_leads_a_reader_to_the_same_result():
    chance = random.Random(1)
    for _ in range(3000):
        floor = round(chance.random(), chance.randint(1, 3))
        draft, main = (round(floor + chance.uniform(-1, 1) * 10 ** -chance.randint(1, 6), 8) for _ in range(2))
        places = rounding.score_places([draft, main], floor)
        shown, shown_main = (Decimal(rounding.number(score, places=places)) for score in (draft, main))
        assert (shown < Decimal(rounding.in_full(floor))) == (draft < floor)
        assert (shown < shown_main) == (draft < main)
        assert band(float(shown)) == band(draft)

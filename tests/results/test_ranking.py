import numpy as np
import pytest

import foglamp as fl


def rule(now):
    return np.where(now["marker_a"] > 0, "treat", "wait")


def test_policies_are_ranked_by_lower_bounds_beside_the_logger(clinic_model):
    ranking = clinic_model.rank(
        {"treat": fl.always("treat"), "rule": rule, "wait": fl.always("wait")}
    )
    assert [place.name for place in ranking][:2] == ["logged", "rule"]
    lows = [place.estimate.reward.low for place in ranking]
    assert lows == sorted(lows, reverse=True)
    # Four lower bounds hold together at 95%, so each interval is at 97.5%.
    paired = clinic_model.compare(rule, fl.logged(), level=0.975)
    assert ranking[1].improvement.reward == ranking[1].behind.reward == paired.reward
    assert (ranking[0].behind, ranking[0].improvement) == (None, None)


def test_a_paired_difference_is_sharper_than_its_parts(clinic_model):
    nearly = {"a": rule, "b": lambda now: np.where(now["marker_a"] > 0.05, "treat", "wait")}
    place = clinic_model.rank(nearly, horizon=9)[1]
    widths = [each.reward.high - each.reward.low for each in (place.behind, place.estimate)]
    assert place.improvement is None
    assert widths[0] < widths[1] / 2


@pytest.mark.parametrize("policies", [[rule], {}, {"logged": rule}])
def test_policies_need_names_of_their_own(clinic_model, policies):
    with pytest.raises(fl.FoglampError, match="name"):
        clinic_model.rank(policies)

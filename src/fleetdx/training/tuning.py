"""The constants of the learners and of the choices made on held-out cases, all in one place.

They were chosen on splits of training files. `python -m benchmarks ablation` shows what the rules buy.
"""

FEW_CASES = 5  # under which cases give no range, and their quantiles would give them away
ROUNDING = 1e-6  # of a variance: what is left under it is no more than rounding


class Work:
    """Bounds on time and memory. A history that is past one is thinned, its common outcomes first."""

    cases = 30_000  # that one tree or table learns from
    trial_cases = 8000  # that a search or a choice goes by
    step_cases = 1500  # that one step goes by: a boosted tree's splits, or the choice of a condition
    cells = 4_000_000  # of one array
    columns = 512  # that a search for relations or conditions takes in
    readings = 128  # that one table takes in


class Splits:
    readings = 0.2  # the share that a forest's split tries; at least the square root of their number
    cuts = 16  # that a split tries of each, in the random forest
    most_work = 400_000  # readings tried, times cases
    chance_cuts = 4  # that a split tries of a reading, in extremely randomised and in boosted trees


class Boosting:
    readings = 0.5  # the share that a split tries
    rate = 0.5  # the learning rate
    leaves = 16
    ridge = 0.05  # added to a leaf's curvature
    longest_step = 1.5  # in log odds


class Logistic:
    """Fitted and linear rows."""

    cuts = 24  # of a number
    farthest = 3.0  # standard deviations, past which a number's cells no longer change
    rows = 4  # of fitted rows, for an outcome
    cases_per_row = 10
    favour = 0.25  # the power of what a reading says alone, by which its parameters are scaled
    steps = 200
    batch = 256
    rate = 0.08
    decay = 0.2  # of a row's own parameters, toward those that it shares with the other rows of its faults
    lasso = 0.15  # what a fitted parameter's size adds to the log loss of the whole history
    ridge = 2.0  # the same for half the square of a linear one


class Blending:
    """The stacking that weighs the kinds of rows. A pull is the precision of a Gaussian prior."""

    toward_equal = 15.0  # the pull of the kinds' weights toward their mean
    toward_plain = 2.0  # of every weight, toward the plain geometric mean of the kinds
    floor = 1e-4  # added to a share before its logarithm: no table can rule an outcome out


class Expecting:
    """What a history cannot teach, and training takes to be so of the cases to come."""

    gaps = 0.4  # a case may lack up to this share of its readings
    doubles = 0.015  # of the faulty cases have a second fault
    new_faults = 0.025  # of the faulty cases have a fault that the history does not


class Choosing:
    """What is decided on held-out cases."""

    folds = 4
    trusts = 1.0, 0.6  # the powers of the likelihood that `sets` is tried with
    together = 1 / 3  # per-fault rows are tried if this share of the faulty cases have several faults,
    most_faults = 16  # and there are at most so many faults
    per_model_cases, most_models = 50, 32  # that earn a model of machine its own tables; such models


class Caution:
    """When a case goes to a person for want of evidence."""

    least_known = 0.25  # of what the history's cases know, for `ok`; a repair needs half of that
    weakest, slack = 0.02, 0.7  # no limit is above this much of what the weakest cases of the history have


class Relating:
    """The search for relations among numbers."""

    most, most_numbers = 32, 4  # relations, and numbers in one
    adds = 0.2  # the least that a further number adds to the fit
    fewest_cuts, most_blank = 10, 0.25  # which numbers may take part
    quantiles = 32  # at which a relation is cut to see what it says


class Healthy:
    """What a healthy machine reads in the same conditions."""

    conditions = 6  # at most
    shortlist = 4  # of the candidates for a condition, which are fitted in full at each step
    explains = 0.1  # of what is left of a number's variance, at least, for a condition
    term_adds = 0.02  # the same, for a term of the regression
    common = 0.03  # of the healthy cases, at least, have a label that is a condition
    outlier = 4.0  # deviations, past which a case is left out of the regression
    tail = 0.025  # of the healthy cases lie on each side of the usual range
    widest_tail = 0.15  # of them may show a number's symptom
    often = 0.15  # of a fault's cases, at least, are out of range on a side that it moves


class Novel:
    """The limits past which a number is unlike any in the history."""

    deviations = 7.0  # at least
    small_sample = 15  # cases, with which that is doubled
    end, shoulder = (
        0.002,
        25,
    )  # the share of cases past the tail's end, and how many times more are past its shoulder
    false_alarms = 0.0005  # of healthy cases pass some limit, if every tail is a power law
    finest = 0.02  # of a number's deviation: a smaller residual may be rounding


class Sketching:
    """What a model remembers of its history."""

    most_cases = 2048  # in the sample
    factors = 8


class Ageing:
    """Whether recent cases weigh more."""

    wrong_clocks = 0.01  # the share of times, at each end, that does not count toward the span
    floor = 0.02  # of a weight, so that a fault that was last seen long ago is not forgotten
    fewest_cases, shortest_span_days = 400, 28  # before a half-life is tried
    half_lives = 1 / 3, 1 / 10  # as shares of the span
    newest = 0.2  # the share of cases that a trial is judged on

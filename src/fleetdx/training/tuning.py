"""The constants of the learners and of the choices made on held-out cases, all in one place.

They were chosen on splits of training files. `python -m benchmarks ablation` shows what the rules buy.
"""


class Forests:
    """Minimised rows."""

    readings = 0.2  # the share that a split tries; at least the square root of their number
    most_work = 20_000_000  # cases, times readings tried, times outcomes; past it a split tries fewer
    most_cases = 30_000  # in a larger history each tree gets a sample of its own
    chance_cuts = 4  # that the extremely randomised half tries of a reading
    light = 0.25  # of the mean weight: a lighter case is left out of some trees, as it would get a leaf
    clear = 0.9  # of an outcome's cases follow its one rule in a clear-cut history


class Boosting:
    """Boosted rows."""

    rate = 0.5  # the learning rate
    readings = (
        0.6,
        24,
    )  # the share that a split tries, up to so many; at least the square root of their number
    leaves = 16
    ridge = 0.05  # added to a leaf's curvature
    subsample = 0.7  # the greatest chance that a case is among those that choose a tree's splits
    cases = 1500  # that choose them, at most
    outcomes = 8  # that choose them, at most
    groups = 32  # into which a number's bins are pooled for one split
    most_cells = 2_000_000  # cases times outcomes; a larger history is thinned


class Gradient:
    """Fitted and linear rows."""

    readings = 64, 128  # the least and the most that fitted rows ask about; between them, three a fault
    most_rows = 144  # of fitted rows, unless there are more outcomes
    rows_per_outcome = 6
    cases_per_row = 8
    cuts = 4, 20  # of a number: where they gain most, and evenly spaced
    steps = 300  # linear rows take a third as many
    batch = 256
    rates = 0.035, 0.12  # the least and the most: the fewer the cases, the less noise a step has
    decay = 0.2  # of a fitted row's own parameters, toward those that it shares
    lasso = 0.2  # what a fitted parameter's size adds to the log loss of the whole history
    ridge = 2.0  # the same for half the square of a linear one
    most_blanked = 0.4  # half the cases of a step lose up to this share of their readings


class Blending:
    """The calibration that weighs the kinds of rows. A pull is the precision of a Gaussian prior."""

    toward_equal = 15.0  # the pull of the kinds' weights toward their mean
    toward_plain = 3.0  # of every weight, toward the plain geometric mean of the kinds
    with_gaps = 1.0  # of how the weights change with the share of readings missing, toward no change
    sharpest = 1.5
    floor = 1e-4  # added to a share before its logarithm: no table can rule an outcome out
    blanked = 0.05, 0.45  # the range of the share of readings that a held-out case's copy loses


class Choosing:
    """What is decided on held-out cases."""

    folds = 4
    most_cases = 16_000  # held-out cases to choose on
    most_cells = 400_000  # the same, times outcomes
    many_cases = 2000  # past which half as many tables guide the folds as well, in half the time
    few_cases = 250  # up to which chance shapes a tree, so that a history may be clear-cut
    trusts = 1.0, 0.7, 0.5  # the powers of the likelihood that `sets` is tried with
    doubles = 0.015  # of the faulty cases to come are taken to have a second fault
    seldom = 0.15  # of the faulty cases have several; a history with more needs no made-up doubles
    most_doubles = 1000
    per_fault = 1 / 3, 16  # tried if this share of faulty cases have several faults, of at most so many
    per_model = 50, 32  # cases that earn a model of machine its own tables; such models


class Sketching:
    """What a model remembers of its history."""

    most_cases = 2048  # in the sample
    fewest_cases = 5  # of an outcome, before all of its quantiles are kept
    factors = 8


class Caution:
    """When a case goes to a person though its probabilities favour acting."""

    least_known = 0.25, 0.125  # for `ok` and for a repair: of what the history's cases know
    least_saving = 0.12  # of a person's cost, for a repair: a new fault's cases crowd just past the boundary
    new_faults = 0.05  # of the faults to come are taken to be new
    budget = 0.0075  # of the model's cost, for escalating cases whose symptoms a verdict leaves unexplained
    budget_by_sets = 0.015  # the same for `ok` under `sets`, as a share of what people would cost
    beyond = 1.3, 3.0  # times, and then plus, the most surprise seen: a limit that costs nothing
    weakest, slack = 0.02, 0.7  # with no healthy case, a fault needs this much of its weakest cases' support


class Relating:
    """The search for relations among numbers."""

    fewest_cases, most_cases = 100, 8000
    fewest_cuts, most_blank, most_numbers = 10, 0.25, 512  # which numbers may take part
    most, most_columns, digits = 32, 4, 4  # relations; numbers in one; digits of a factor
    each_leaves, all_leave = 0.8, 0.5  # of a number's variance, at most: each term, and all of them
    fewest_of_outcome, nearest = 10, 2  # cases for a discriminant; other outcomes that it is set against
    adds = 0.05  # each of its terms, of the squared distance between the two outcomes so far
    quantiles = 32  # at which a relation is cut to see what it says
    beyond_alone = 3.0  # the log likelihood ratio by which it must say more than any of its numbers


class Ageing:
    """Whether recent cases weigh more."""

    wrong_clocks = 0.01  # the share of times, at each end, that does not count toward the span
    floor = 0.02  # of a weight, so that a fault that was last seen long ago is not forgotten
    fewest_cases, shortest_span_days = 400, 28  # before a half-life is tried
    half_lives = 1 / 3, 1 / 10  # as shares of the span
    newest = 0.2  # the share of cases that a trial is judged on
    trial_cases, trial_tables = 8000, 16

"""Every constant that the tuner chooses by, with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """There is one, `POLICY`. Changing it changes the plan that a seed gives."""

    # Rows. More than these add time and nothing else.
    max_fit_rows: int = 20_000
    # In multiples of the fewest rows that could certify 99%, or the promise if it is stricter. A
    # loss of accuracy is a difference, and takes more.
    tune_multiple: int = 7
    certify_multiple: int = 16
    accuracy_multiple: int = 4
    max_measure_rows: int = 2000
    price_rows: int = 256
    # A screen stores the rows' moments, and those of very few rows are the rows.
    min_fit_rows: int = 8
    # Beyond those that certify, enough to fit and tune a poor screen.
    min_choice_rows: int = 100
    # With fewer groups, their variance cannot be estimated.
    min_groups: int = 10
    # Misses of accuracy are common, so this many rows show them, and the others fit a ranking.
    accuracy_tune_rows: int = 400

    # The candidates. Signs are tried for these shares of the coordinates.
    sign_shares: tuple[float, ...] = (1, 3 / 4, 1 / 2, 1 / 3, 1 / 4, 1 / 8, 1 / 16)
    ranks: tuple[int, ...] = (512, 384, 256, 192, 128, 96, 64, 48, 32, 16)
    ranking_ranks: tuple[int, ...] = (256, 128, 64, 32, 16)
    fixed_ranks: tuple[int, ...] = (*range(64, 1024, 64), *range(1024, 2049, 256))
    fixed_shortlists: tuple[int, ...] = (16, 32, 64, 128, 256)
    # Of the scores' variance, what a fixed shape may leave out for each class of its shortlist. It
    # has no margin to widen on a row that lies there, and no made-up row stands for those.
    fixed_left_out: float = 2**-13
    # Past this share of the features, projecting costs more than the narrower scan saves.
    max_rank_share: float = 0.7
    # A low rank that leaves out more of the scores' variance than this never beats signs.
    max_left_out: float = 0.01
    # What stands in for a rank or a shortlist that is neither given nor can be tuned.
    untuned_rank: int = 128
    untuned_shortlist: int = 100
    # At this size memory and arithmetic cost about alike, so a plan suits one row and a batch.
    batch_size: int = 4

    # Operating points. Pushed rows are far harder than real drift: where they miss this many times
    # as often as the promise allows, other languages and unseen classes miss about half as often.
    pushed_misses: float = 13.0
    pushed_rows: int = 1500
    # Where near ties are the rule, pushed rows are no harder than others. So those leave room too.
    like_misses: float = 0.3
    # A row whose spread is this many times that quantile of the tuning rows' is unlike them.
    unlike_spread: float = 1.1
    unlike_quantile: float = 0.99
    # The miss rates that a ladder tries, over the one that it aims at. Past 1, only for accuracy.
    miss_shares: tuple[float, ...] = (1 / 32, 1 / 4, 1 / 2, 1, 1.5, 2, 3, 4, 8, 16, 32)
    # A ladder starts at this many times the price that it is likely to end at.
    max_price_ratio: float = 5.0
    # A loss of accuracy that only just passes is exceeded on about one later sample in twelve.
    accuracy_comfort: float = 0.9

    # Other questions. Lists of these lengths get margins of their own.
    list_lengths: tuple[int, ...] = (5, 10, 25, 50, 100)
    # Of the misses that a promise allows, the share for a list's classes, and for its best ones.
    list_share: float = 0.2
    list_top_share: float = 0.03
    # Up to this error in a probability, one search is preferred to a truer second pass.
    max_probability_error: float = 0.005


POLICY = Policy()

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

    # The candidates: ranks in int8, and ranks by the bits of a packed table, in its whole chunks.
    ranks: tuple[int, ...] = (512, 384, 256, 192, 128, 96, 64, 48, 32, 16)
    packed_ranks: tuple[tuple[int, tuple[int, ...]], ...] = (
        (2, (544, 416, 288, 160)),
        (4, (288, 160)),
    )
    min_packed_rank: int = 96  # past it, a packed table holds more in fewer bytes
    ranking_ranks: tuple[int, ...] = (256, 128, 64, 32, 16)
    fixed_ranks: tuple[int, ...] = (*range(64, 1024, 64), *range(1024, 2049, 256))
    fixed_shortlists: tuple[int, ...] = (16, 32, 64, 128, 256)
    # Past this share of the features, projecting costs more than the narrower scan saves.
    max_rank_share: float = 0.7
    # What stands in for a rank or a shortlist that is neither given nor can be tuned.
    untuned_rank: int = 128
    untuned_shortlist: int = 100
    # At this size memory and arithmetic cost about alike, so a plan suits one row and a batch.
    batch_size: int = 4

    # Operating points. The miss rates that a ladder tries, over the one that it aims at. Past 1,
    # only for accuracy.
    miss_shares: tuple[float, ...] = (1 / 32, 1 / 4, 1 / 2, 1, 1.5, 2, 3, 4, 8, 16, 32)
    # Where rows come in groups, so do misses: a new document's rare names are missed again and
    # again, and the next few documents may miss several times as often as the last few did.
    grouped_miss_share: float = 1 / 4
    route_miss_share: float = 3 / 4  # a wide route is dearer than a wide scan
    # A ladder starts at this many times the price that it is likely to end at.
    max_price_ratio: float = 5.0
    # A loss of accuracy that only just passes is exceeded on about one later sample in twelve.
    accuracy_comfort: float = 0.9

    # Other questions. Lists of these lengths get margins of their own.
    list_lengths: tuple[int, ...] = (5, 10, 25, 50, 100)
    # Of the misses that a promise allows, the share for a list's classes, and for its best ones.
    list_share: float = 0.2
    list_top_share: float = 0.03
    # A probability costs about as much as a list of this length.
    probability_list: int = 16
    # Up to this error in a probability, one search is preferred to a truer second pass.
    max_probability_error: float = 0.005
    # Up to this share of rows that are not peaked, they get a second pass, and no tail is fitted.
    max_flat_share: float = 0.02


POLICY = Policy()

"""What only a pickle holds: results, and parts of layers and of other libraries' classifiers."""

from ...classifiers.bounds import ErrorBounds
from ...classifiers.learner import NonLinearHead, NonLinearScorers
from ...heads.guard import GuardReport
from ...screens.eigenproblem import Decomposition
from ...screens.fixed import FixedScreen
from .form import Form

FORMS = (
    Form.listing(
        "guard_report",
        GuardReport,
        "plan target agreement agreement_bound n_audited drift n_alarms",
    ),
    Form.listing(
        "fixed_screen",
        FixedScreen,
        "mean_row gain mean_class projection codes scale offset shortlist sizes_rows",
    ),
    Form.listing(
        "non_linear_head", NonLinearHead, "scorers classes n_features link temperature calibration"
    ),
    Form.listing("non_linear_scorers", NonLinearScorers, "models n_iter"),
    Form.listing("decomposition", Decomposition, "weights bias decoder eigenvalues"),
    Form.listing(
        "error_bounds",
        ErrorBounds,
        "binary_error error lecture_bound provable_bound no_positive several_positive",
    ),
)

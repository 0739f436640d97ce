"""Files of 47a800a and before do not say what was asked of `compress`."""

from ...heads.promise import Request
from ...heads.report import Report


def implied_request(report: Report) -> Request:
    plan, agreement = report.plan, report.promise or report.promise_before_edits
    screen, loss = "ranking" if plan.ranking else None, report.max_accuracy_loss
    if agreement is None and loss is None and plan.shortlist is not None:
        return Request(None, report.agreement_at, plan.rank, plan.shortlist, screen)
    return Request(agreement, report.agreement_at, screen=screen, max_accuracy_loss=loss)

"""The stages that narrow the classes before any is scored exactly."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from ..runtime.rows import Array
from .appendix import Appendix
from .plan import Plan
from .stages import Refine, Scan, Stage

Kind = TypeVar("Kind", bound=Stage)


@dataclass(frozen=True, eq=False)
class Screen:
    mean_class: Array  # tables hold classes less this one
    order: Array  # the class at each of the scan's entries, or −1
    stages: tuple[Stage, ...]
    appendix: Appendix | None = None

    @property
    def scan(self) -> Scan:
        return self.all_of(Scan)[0]

    @property
    def plan(self) -> Plan:
        return reduce(lambda plan, stage: stage.added_to(plan), self.stages, Plan("exact"))

    def all_of(self, kind: type[Kind]) -> list[Kind]:
        return [stage for stage in self.stages if isinstance(stage, kind)]

    def with_stages(self, *stages: Stage) -> Self:
        return replace(self, stages=stages)

    def without(self, kind: type[Stage]) -> Self:
        return self.with_stages(*(stage for stage in self.stages if not isinstance(stage, kind)))

    def keeping(self, kind: type[Stage], **rule: Any) -> Self:
        """Return the screen with another keep rule in its stages of this kind."""
        stages = (replace(s, **rule) if isinstance(s, kind) else s for s in self.stages)
        return self.with_stages(*stages)

    def tidied(self) -> Self:
        """Return the screen without the codes of any class that was removed."""
        table = self.scan.table.erased(np.flatnonzero(self.order < 0))
        stages = (s.tidied() if isinstance(s, Refine) else s for s in self.stages)
        if appendix := self.appendix:
            vacant = np.flatnonzero(appendix.order < 0)
            appendix = Appendix(appendix.table.erased(vacant), appendix.order)
        return replace(self, stages=tuple(stages), appendix=appendix).keeping(Scan, table=table)

"""Gathers what the analysis knows about a hazard that planning a fix needs."""

from ...autograd.hazards import HazardKind
from ...evidence import Evidence
from ..diagnosis import Diagnosis
from . import carriers, saves, writes
from .trace import Trace, calls_of, span

__all__ = ["evidence_of"]


def evidence_of(diagnosis: Diagnosis) -> Evidence:
    hazard, backward = diagnosis.hazard, diagnosis.hazard.backward
    source, cause = hazard.restriction or hazard.node, diagnosis.binding or hazard.write
    trace = Trace(diagnosis.runs)
    uses = writes.uses_of(trace, hazard.write) if hazard.write and not diagnosis.outlived else []
    overwrites = [writes.summary(trace, each) for each in uses]
    spoilt = saves.spoilt_by(trace, uses[0]) if uses and hazard.save else []
    return Evidence(
        culprit=span(diagnosis.culprits[0]),
        write=overwrites[0] if uses else None,
        other_uses=tuple(overwrites[1:]),
        operations=writes.operations(trace, [write for each in uses for write in each]),
        save=span(source.moment.node) if source else None,
        saved=saves.to_clone(trace, spoilt),
        savers=saves.savers(spoilt),
        is_rescaling=hazard.kind is HazardKind.RESCALED,
        carriers=carriers.of(diagnosis),
        is_hoisted=diagnosis.is_hoisted,
        is_trained_anyway=diagnosis.is_hoisted and carriers.is_trained_anyway(diagnosis),
        spans_a_step=diagnosis.spans_a_step,
        culprit_calls=calls_of(cause.moment) if cause else (),
        save_calls=calls_of(source.moment) if source else (),
        backward_calls=calls_of(backward.moment) if backward and not backward.is_assumed else (),
        freed_by=span(hazard.freed_by.moment.node) if hazard.freed_by else None,
    )

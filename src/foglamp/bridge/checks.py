"""Roles that the logs show cannot be right."""

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.equations import FALSE_ALARMS, violation
from foglamp.bridge.fit import Fit
from foglamp.bridge.instruments import observed_columns
from foglamp.errors import LogsError
from foglamp.kernels.encoding import encode, fit_encoding
from foglamp.kernels.ridge import residuals_of
from foglamp.logs.episodes import Column, Logs

_SAMPLE_ROWS = 5000
_FEW_VALUES = 12
_UNEXPLAINED = 1e-4
_LEAST_STRENGTH = 9.0

INSUFFICIENT = (
    "Earlier steps predict what follows, in a way that the predictive state does not capture. Add"
    " covariates for what carries over, or name noisy measures of it as proxies."
)


def refuse_stale_proxies(logs: Logs) -> None:
    """A proxy that is a function of what was already known looks perfectly strong, and would give
    the confounded answer with a narrow interval."""
    roles = logs.roles
    past = (*roles.outcomes, *roles.observed, *roles.action_columns)
    present = roles.covariates + roles.instruments
    sources = [  # Each has columns of the same row, and of the last.
        ("the covariates determine", roles.covariates, ()),
        ("the instruments determine", roles.instruments, ()),
        ("the covariates and instruments determine", present, ()),
        ("the past determines", (), past),
        ("the past and the other columns determine", present, past),
    ]
    columns = observed_columns(logs) | {roles.action_columns[0]: Column(logs.action, logs.actions)}
    for source, same, last in sources if roles.proxies else ():
        rows = np.flatnonzero(logs.step >= bool(last))
        rows = rows[:: len(rows) // _SAMPLE_ROWS + 1]
        if not (same or last) or not len(rows):
            continue
        parts = _spelled_out(columns, same, rows), _spelled_out(columns, last, rows - 1)
        known = np.column_stack([np.ones(len(rows)), *parts])
        if len(rows) < 20 + 3 * known.shape[1]:
            continue
        proxies = [_encoded({name: columns[name][rows]}, len(rows)) for name in roles.proxies]
        left = residuals_of(known, np.hstack(proxies)).var(axis=0)
        parts_left = np.split(left, np.cumsum([each.shape[1] for each in proxies]))
        for name, proxy, own in zip(roles.proxies, proxies, parts_left, strict=False):
            if own.sum() < _UNEXPLAINED * proxy.var(axis=0).sum():
                raise LogsError(
                    f"{logs.source}: {name!r} is named as a proxy, but {source} it, so it corrects"
                    " nothing. A proxy must be a fresh, noisy measure of the hidden state. Name"
                    f" {name!r} as a covariate instead."
                )


def _spelled_out(columns: dict[str, Column], names: tuple[str, ...], rows: Ints) -> Floats:
    """Linear terms, with an indicator for each value of a column that has few."""
    sample = {}
    for name in names:
        sample[name] = column = columns[name][rows]
        values, codes = np.unique(column.data, return_inverse=True)
        if column.labels is None and 2 < len(values) <= _FEW_VALUES:
            sample[name] = Column(codes, tuple(range(len(values))))
    return _encoded(sample, len(rows))


def _encoded(sample: dict[str, Column], rows: int) -> Floats:
    encodings = tuple(fit_encoding(name, column, tame=False) for name, column in sample.items())
    return encode(encodings, sample, rows)


def flaw(fit: Fit) -> str | None:
    """Why the fit can say nothing about another policy, if it cannot."""
    if fit.logs.roles.proxies and fit.design.layout.strength < _LEAST_STRENGTH:
        return (
            "Neither the instruments nor the past predict the proxies, so confounding cannot be"
            " corrected. Name other instruments or proxies, or gather more episodes. If nothing"
            " hidden swayed the actions, name the proxies as covariates."
        )
    if not fit.logs.roles.proxies and violation(fit) < FALSE_ALARMS:
        return INSUFFICIENT
    return None

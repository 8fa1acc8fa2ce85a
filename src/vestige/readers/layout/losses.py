"""Tables that hold one loss a row, or a regressor's target and prediction, in place of class outputs."""

import re
from dataclasses import replace

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.evidence.outputs import Losses, Source
from vestige.evidence.writing import LOSSES_FORMAT, SCORE_PREFIX
from vestige.plurals import counted
from vestige.readers import headers
from vestige.readers.layout import roles
from vestige.readers.layout.refusals import refuse_pooled
from vestige.readers.layout.roles import title, without
from vestige.readers.layout.scores import marked_scores
from vestige.readers.layout.totals import sum_to_one
from vestige.readers.options import Options
from vestige.stats.arrays import Floats
from vestige.tables.columns import Column, Table
from vestige.tables.messages import some
from vestige.tables.names import numbering

_ESTIMATE = re.compile(r"\b(preds?|predicted|predictions?|hat|fitted|forecast|estimated?)\b")
_OUTPUT = re.compile(r"outputs?|scores?|response")


def find_losses(table: Table, source: Source, options: Options, *, likely: bool | None) -> Losses | None:
    """The table as losses, or None where it should hold class outputs.

    `likely` says which of the two the caller expects, if either. It settles only what the table leaves open.
    """
    chosen = roles.flagged_roles(table, options)
    free = without(table.columns, chosen.values())
    keys = roles.find_keys(free if table.headed else [], chosen)
    free = without(free, keys.columns)
    scores = [c for c in free if c.name.casefold().startswith(SCORE_PREFIX) and not c.is_list]
    said = options.losses or table.version == LOSSES_FORMAT
    loss = _loss_column(table, free, chosen.get("label"), options)
    if loss is not None:
        labelled = bool(chosen.get("label") or roles.label_candidates(free) or options.class_names)
        likely = not labelled and (keys.split is not None or len(scores) == 1) if likely is None else likely
        others = without(free, [loss, *scores])
        if not (said or options.columns) and (
            _are_classes(scores, likely) or _has_outputs(table, others, loss)
        ):
            return None
        used, values, origin = [loss, *scores], _finite(loss, table, loss), f"loss from {title(loss, table)}"
        # Another tool's loss need not be the squared error of its targets.
        is_ours = table.version == LOSSES_FORMAT
        target, prediction = (table.named(each) if is_ours else None for each in ("target", "prediction"))
        used += filter(None, [target, prediction])
    elif pair := _regression(table, free, chosen.get("label"), options):
        target, prediction = used = list(pair)
        scores, values = [], np.square(_finite(target, table, target) - _finite(prediction, table, target))
        origin = f"squared error of {title(prediction, table)} against {title(target, table)}"
    elif said:
        raise InputError(
            "has no column named loss, nor a target and a prediction. Name the loss with --columns."
        )
    else:
        return None
    ignored = without(free, used)
    if "id" not in chosen:
        keys.take_first_as_ids(table, ignored, len(values))
    refuse_pooled(ignored, keys, target, len(values))
    named = {c.name[len(SCORE_PREFIX) :]: _finite(c, table, used[0]) for c in without(scores, [loss])}
    notes = [f"{source.reading}, {counted(len(values), 'row')} of losses", origin]
    notes += [f"scores {some(list(named), 12)}"] if named else []
    notes += keys.notes(table, ignored)
    warnings = [*table.warnings]
    rows = keys.stored().checked(len(values), table.places, warnings)
    source = replace(source, reading="; ".join(notes))
    targets, estimates = (None if c is None else _finite(c, table, used[0]) for c in (target, prediction))
    return Losses(
        values, named, rows.ids, rows.split, rows.groups, source, tuple(warnings), targets, None, estimates
    )


def _loss_column(table: Table, free: list[Column], target: Column | None, options: Options) -> Column | None:
    """Beside a target that is named, a column of no telling name is the prediction."""
    any_name = options.losses and not (target is not None and target.is_number)
    if options.columns:
        column = roles.named_column(table, options.columns[0]) if len(options.columns) == 1 else None
        if column is not None:
            return column if any_name or headers.is_loss(column.name) else None
        if options.losses and "columns" in options.required:
            raise unknown_name("loss column", ",".join(options.columns), [c.name for c in table.columns])
        if not options.losses:
            return None
    found = [column for column in free if headers.is_loss(column.name)]
    found = [column for column in found if column.name.casefold() == "loss"] or found
    if not found and any_name:
        found = [column for column in free if column.is_fractional and len(free) == 1]
    if len(found) > 1 and not marked_scores(table, free):
        raise InputError(f"the loss could be any of {some([c.name for c in found])}. Choose with --columns.")
    return found[0] if found else None


def _are_classes(scores: list[Column], losses_likely: bool) -> bool:
    """score_cat and score_dog beside a loss are a classifier's; score_zlib and score_min_k are not."""
    names = [column.name for column in scores]
    return bool(scores) and (not losses_likely or sum_to_one(scores) or numbering(names) is not None)


def _has_outputs(table: Table, others: list[Column], loss: Column) -> bool:
    """Whether anything beside the loss could be a class's score, in which case "loss" could be one too."""
    others = [
        column for column in without(others, roles.find_features(others)) if not _restates(column, loss)
    ]
    if marked_scores(table, others):
        return True
    explained = _regression(table, others, None, Options()) or ()
    return any(
        column.is_measure and not headers.is_summary(column.name) and not headers.is_not_outputs(column.name)
        for column in others
        if column not in explained and not headers.is_loss(column.name)
    )


def _restates(column: Column, loss: Column) -> bool:
    """Whether it is the true answer's probability or the perplexity, which the loss already gives."""
    if column.numbers is None or loss.numbers is None or column.numbers.shape != loss.numbers.shape:
        return False
    with np.errstate(all="ignore"):
        return any(np.allclose(column.numbers, np.exp(sign * loss.numbers), 0.01, 1e-3) for sign in (-1, 1))


def _regression(
    table: Table, free: list[Column], target: Column | None, options: Options
) -> tuple[Column, Column] | None:
    """The target and the prediction, where they are amounts and not classes."""
    numeric = [column for column in free if column.is_number]
    by_name = {headers.plainly(column.name): column for column in numeric}
    target = target or next((column for _, column in roles.ranked("label", numeric)), None)
    pairs = []
    for column in numeric:
        words = headers.plainly(column.name)
        subject = by_name.get(_ESTIMATE.sub("", words).strip()) if _ESTIMATE.search(words) else None
        is_named = headers.is_predicted_class(words) or _ESTIMATE.fullmatch(words.removesuffix(" value"))
        is_chosen = options.columns and (options.losses or (target is not None and target.is_fractional))
        is_output = is_chosen or (_OUTPUT.fullmatch(words) and target is not None and target.is_fractional)
        own = subject if subject is not None and subject.name else target if is_named or is_output else None
        if options.columns and column is not roles.named_column(table, options.columns[0]):
            continue
        if own is not None and own is not column and (options.losses or _are_amounts(own, column)):
            pairs.append((own, column))
    rest = [column for column in free if column.is_measure and not any(column in pair for pair in pairs)]
    if not pairs or len(options.columns) > 1:
        return None
    has_column_each = not pairs[0][0].is_fractional and len(rest) >= pairs[0][0].distinct
    if not options.losses and (has_column_each or marked_scores(table, rest) or sum_to_one(rest)):
        return None
    if len(pairs) > 1:
        raise InputError(
            f"the prediction could be any of {some([c.name for _, c in pairs])}. Choose with --columns."
        )
    return pairs[0]


def _are_amounts(target: Column, prediction: Column) -> bool:
    if target.numbers is None or prediction.numbers is None or not target.is_number:
        return False
    if not prediction.is_fractional or target.distinct <= 2 or sum_to_one([target, prediction]):
        return False
    if target.is_fractional:  # but ratings like 4.5 may be classes
        return 3 * target.distinct > len(target) or not np.isin(prediction.numbers, target.numbers).all()
    is_confidence = np.nanmin(prediction.numbers) >= 0 and np.nanmax(prediction.numbers) <= 1
    return not is_confidence and bool(
        np.nanmin(target.numbers) < np.nanmean(prediction.numbers) < np.nanmax(target.numbers)
    )


def _finite(column: Column, table: Table, like: Column) -> Floats:
    if column.is_list:
        raise InputError(f"{column.name!r} holds lists, but one number a row is needed.")
    if len(column) == 0:
        raise InputError(f"{column.name!r} has 0 values.")
    values = table.numbers_in(column, like).astype(np.float64)
    if np.isinf(values).any():
        raise InputError(f"{table.places(np.isinf(values).argmax())}: {column.name!r} is infinite.")
    return values

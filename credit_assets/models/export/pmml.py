"""A model as a PMML 4.4 scorecard with reason codes."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable
from itertools import pairwise

from credit_assets import __version__
from credit_assets.methods.scorecard.card import REASONS, Card, Characteristic
from credit_assets.methods.scorecard.lookups import Branch, Lookup, points_lookup, unseen_lookup
from credit_assets.models.export.plan import Plan
from credit_assets.models.export.pmml_fields import Fields, apply, constant, element, field, given
from credit_assets.models.model import Model

_OPERATORS = {"=": "equal", "<": "lessThan", ">": "greaterThan"}
# Taken off each baseline, times the feature's place: ties then go to the earlier feature in any
# evaluator, and points that equal the mean are no reason.
_TIE_BREAK = 1e-10


def to_pmml(model: Model) -> str:
    plan, card = Plan.of(model), model.scorecard.card_
    fields = Fields(plan)
    pairs = list(zip(card.features, plan.lookups, strict=True))
    characteristics = [
        _characteristic(feature, points_lookup(feature, lookup), place, fields)
        for place, (feature, lookup) in enumerate(pairs, start=1)
    ]
    flags = [_found(each, fields) for each in (*(unseen_lookup(*p) for p in pairs), *plan.flags)]
    outputs = [
        element("OutputField", name="points", feature="predictedValue", **_typed("double")),
        _output("pd", "double", _risk(card)),
        *_reasons(plan, fields),
        _output("unseen", "boolean", apply("greaterThan", apply("sum", *flags), constant(0))),
    ]
    scorecard = element(
        "Scorecard",
        element("MiningSchema", *(element("MiningField", name=name) for name in fields.columns)),
        element("Output", *outputs),
        element("LocalTransformations", *fields.derived.values()),
        element("Characteristics", *characteristics),
        modelName=model.id,
        functionName="regression",
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="mean",
    )
    application = element("Application", name="credit-assets", version=__version__)
    document = element(
        "PMML",
        element("Header", application, description=f"Model {model.id}, for {model.target}"),
        element("DataDictionary", *fields.data_fields()),
        scorecard,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    ET.indent(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ET.tostring(document, "unicode")}\n'


def _characteristic(
    feature: Characteristic, points: Lookup, place: int, fields: Fields
) -> ET.Element:
    tests = [(_predicate(points, each, fields), each.result) for each in _branches(points)]
    tests.append((element("True"), points.otherwise))
    return element(
        "Characteristic",
        *(element("Attribute", test, partialScore=score) for test, score in tests),
        name=feature.name,
        reasonCode=feature.wording,
        baselineScore=round(round(feature.mean_points, 6) - place * _TIE_BREAK, 10),
    )


def _branches(lookup: Lookup) -> Iterable[Branch]:
    """Its fields are doubles, so there is no float32 to tell."""
    return [branch for branch in lookup.branches if branch.operator != "float32"]


def _predicate(lookup: Lookup, branch: Branch, fields: Fields) -> ET.Element:
    name = fields.read_by(lookup, branch)
    if branch.operator == "missing":
        return element("SimplePredicate", field=name, operator="isMissing")
    if operator := _OPERATORS.get(branch.operator):
        return element("SimplePredicate", field=name, operator=operator, value=branch.operand)
    if {'"', "\\"} & set("".join(branch.operand)):  # evaluators read these differently in an Array
        tests = [
            element("SimplePredicate", field=name, operator="equal", value=text)
            for text in branch.operand
        ]
        return element("CompoundPredicate", *tests, element("False"), booleanOperator="or")
    texts = element("Array", type="string", n=len(branch.operand))
    texts.text = " ".join(f'"{text}"' for text in branch.operand)
    return element("SimpleSetPredicate", texts, field=name, booleanOperator="isIn")


def _found(lookup: Lookup, fields: Fields) -> ET.Element:
    """The lookup as an expression. Its first branch takes the missing values."""
    result = constant(lookup.otherwise)
    for branch in reversed(list(_branches(lookup))):
        value = field(fields.read_by(lookup, branch))
        if branch.operator == "missing":
            test = apply("isMissing", value)
        elif operator := _OPERATORS.get(branch.operator):
            test = apply(operator, value, constant(branch.operand))
        else:
            test = apply("isIn", value, *map(constant, branch.operand))
        result = apply("if", test, constant(branch.result), result)
    return result


def _reasons(plan: Plan, fields: Fields) -> list[ET.Element]:
    ranks = [f"ranked_{name}" for name in REASONS]
    hidden = {"feature": "reasonCode", "isFinalResult": "false", **_typed("string")}
    outputs = [element("OutputField", name=n, rank=r, **hidden) for r, n in enumerate(ranks, 1)]
    # Some evaluators fill the ranks that have no reason with the last one.
    reasons = [field(ranks[0])]
    for before, own in pairwise(map(field, ranks)):
        reasons.append(given([before, own], apply("if", apply("notEqual", before, own), own)))
    if plan.knock_out:
        lookup, wording = plan.knock_out
        knocked = apply("equal", _found(lookup, fields), constant(1))
        reasons = [apply("if", knocked, *pair) for pair in pairwise([constant(wording), *reasons])]
    return outputs + [_output(n, "string", each) for n, each in zip(REASONS, reasons, strict=True)]


def _risk(card: Card) -> ET.Element:
    lowest, highest = map(constant, card.score_range)
    points = apply("min", apply("max", field("points"), lowest), highest)
    above_even = apply("-", points, constant(card.scale.even_odds_at))
    odds = apply("pow", constant(2), apply("/", above_even, constant(card.scale.pdo)))
    return apply("/", constant(1), apply("+", constant(1), odds))


def _output(name: str, kind: str, value: ET.Element) -> ET.Element:
    return element("OutputField", value, name=name, feature="transformedValue", **_typed(kind))


def _typed(kind: str) -> dict[str, str]:
    return {"dataType": kind, "optype": "continuous" if kind == "double" else "categorical"}

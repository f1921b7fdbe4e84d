"""The stages: one function for each table, in `intake`, `training`, `predicting`, `monitoring` and
`experiments`. The other modules hold their workings.

A refresh with nothing new reads every declaration, and must not wait for scikit-learn. So a stage
imports its workings when it runs.
"""

from importlib import import_module

from credit_assets.engine.stage import Stage

_MODULES = (
    "intake",
    "training",
    "predicting",
    "strategy",
    "losses",
    "watching",
    "monitoring",
    "experiments",
)
STAGES = [
    value
    for module in _MODULES
    for value in vars(import_module(f"{__name__}.{module}")).values()
    if isinstance(value, Stage)
]

"""The columns and types of the tables that intake finishes."""

import pyarrow as pa

from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

_TYPES = {
    "VARCHAR": pa.string(),
    "DATE": pa.date32(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
}

PERFORMANCE_SCHEMA = pa.schema(
    {
        c.ID: pa.dictionary(pa.int32(), pa.string()),  # stored, and read back, as plain text
        c.VINTAGE: pa.date32(),
        "mob": pa.int32(),
        "dpd": pa.float64(),
        "written_off": pa.bool_(),
        "month": pa.date32(),
        "balance": pa.float64(),
        "repaid": pa.bool_(),
        "sold": pa.bool_(),
    }
)


def application_schema(settings: Settings) -> pa.Schema:
    types = {name: _TYPES[sql_type] for name, sql_type in c.SQL_TYPES.items()}
    types |= {c.dpd_at(mob): pa.float64() for mob in sorted(settings.labels.dpd_columns.values())}
    for name, feature in settings.features.items():
        types[name] = pa.float64() if feature.type == "number" else pa.string()
    return pa.schema(types | dict.fromkeys(settings.carried, pa.string()))

"""Words a failure of the machine, such as a full disk, whichever library met it first."""

import re

_FULL = re.compile(r"No space left on device|disk is full|Disk quota exceeded|File too large")
_AGAIN = "then run the command again"


def machine_fault(error: BaseException) -> str | None:
    """What happened and what to do; None for anything that may be a fault of ours."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if full := _FULL.search(str(cause)):
            return f"The disk is full ({full[0]}). Nothing is lost. Free some space, {_AGAIN}."
    for cause in causes:
        library, said = type(cause).__module__.split(".")[0], str(cause).partition("\n")[0]
        if library == "sqlite3":
            return (
                f"Dagster's run history can't be used ({said}). Free some disk space, or else "
                f"delete the project's .state/dagster/, which holds no table or model; {_AGAIN}."
            )
        if library in ("psycopg2", "redis"):
            return f"A server named in dagster.yaml failed ({said}). Mend that, {_AGAIN}."
    return f"{error}. Mend that, {_AGAIN}." if isinstance(error, OSError) else None

"""Quoting that keeps users' text as text in SQL."""


def identifier(name: object) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"

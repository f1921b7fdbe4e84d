"""Posts new alerts as one message, in JSON that both Slack and Teams accept."""

import os
from html import escape
from typing import Any

import pandas as pd

from credit_assets.project.settings import Notify
from credit_assets.warehouse.table import Staged

_SECONDS = 10
_MOST_LINES = 25


def notify(alerts: pd.DataFrame, told: pd.DataFrame | None, options: Notify, name: str) -> Staged:
    """The alerts that have been delivered. A failure is a warning, and the next run tries again."""
    # An alert about vintages is the same one when its months move on.
    about = alerts["subject"].mask(alerts["column"].isna() & alerts["last_vintage"].notna(), "")
    rows = alerts[["rule", "subject", "message"]].assign(
        key=alerts["rule"] + "/" + alerts["column"].fillna("") + "/" + about
    )
    new = ~rows["key"].isin([] if told is None else told["key"])
    if options.webhook is None or not new.any():
        return Staged(rows[~new])
    if failure := _post(options.webhook.env, _payload(name, rows.loc[new, "message"].tolist())):
        warning = f"New alerts were not sent to the webhook: {failure}. A refresh will try again."
        return Staged(rows[~new], {"warnings": [warning]})
    return Staged(rows)


def _payload(name: str, messages: list[str]) -> dict[str, Any]:
    """Slack reads `text`, and Teams the card. Neither takes a user's text for markup."""
    lines = [f"{name}: new credit risk alerts", *messages[:_MOST_LINES]]
    if more := messages[_MOST_LINES:]:
        lines.append(f"And {len(more)} more, in the report.")
    runs = [[{"type": "TextRun", "text": line.replace("`", "")}] for line in lines]
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": run} for run in runs],
    }
    return {
        "type": "message",
        "text": escape("\n\n".join(lines), quote=False),
        "attachments": [
            {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        ],
    }


def _post(variable: str, payload: dict[str, Any]) -> str | None:
    """What went wrong, in words that never hold the address, which is a secret."""
    import requests

    if not (address := os.environ.get(variable, "").strip()):
        return f"the environment variable {variable} is not set"
    try:
        answer = requests.post(address, json=payload, timeout=_SECONDS, allow_redirects=False)
    except (requests.RequestException, ValueError) as error:
        return f"the address in {variable} could not be reached ({type(error).__name__})"
    return None if answer.status_code < 300 else f"it answered with status {answer.status_code}"

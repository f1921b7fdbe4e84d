from html import escape

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from credit_assets.reports.markdown import markdown_table, markdown_text

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def as_html(text):
    return escape(text).replace("&#x27;", "'")


@given(st.text("a1月 \\`*_[]()<>|&~$#!-+.=;", min_size=1).filter(str.strip))
@example("<b>x</b>")
@example("![a](b)")
@example("1. a")
@example("---")
def test_text_renders_as_itself(text):
    shown = as_html(text.strip())
    assert MARKDOWN.render(markdown_text(text)) == f"<p>{shown}</p>\n"
    page = MARKDOWN.render(markdown_table(pd.DataFrame({text: [text]})))
    assert f">{shown}</th>" in page
    assert f">{shown}</td>" in page


@pytest.mark.parametrize("address", ["https://example.com", "www.example.com", "a@example.com"])
def test_addresses_do_not_become_links(address):
    shown = markdown_text(address)
    assert address not in shown
    assert shown.replace("\u2060", "") == address


def test_a_long_table_says_that_it_is_cut():
    text = markdown_table(pd.DataFrame({"seed": range(3000, 3100), "bad_rate": 0.1234}))
    assert "| 3059 | 12.34% |\n\nThe first 60 of 100 rows." in text

"""Reading a page as a person would."""

import html
import re


def words(page):
    text = re.sub(r"<style>.*?</style>|</?(b|time|code)\b[^>]*>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", text)).split())

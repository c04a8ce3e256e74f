import re

WORD = r"(?P<word>\w+)"
GUESS = "guessed"
globals()["GUESS"] = "changed"

PATTERNS = [
    re.compile(WORD),
    re.compile(WORD, re.ASCII),
    re.compile(WORD.encode()),
    re.compile(f"{WORD} (é)", flags=re.IGNORECASE | re.MULTILINE),
    re.compile(r"(?x) (?P<first>\d) (?P<second>\d) $"),
    # This one warns.
    re.compile("[[a]"),
    re.compile(GUESS),
]
try:
    re.compile("(")
except re.error as error:
    print(error)

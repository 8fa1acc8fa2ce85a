"""Counts with their nouns, for every message."""


def plural(noun: str) -> str:
    """Of a noun, which may follow adjectives: "forgotten person" gives "forgotten people"."""
    if noun.endswith("person"):
        return noun.removesuffix("person") + "people"
    if noun.endswith("y") and noun[-2] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "tch", "rch", "sh")) else "s")


def noun_for(count: int, noun: str) -> str:
    return noun if count == 1 else plural(noun)


def counted(count: int, noun: str) -> str:
    """Such as "1 person" or "1,200 people"."""
    return f"{count:,} {noun_for(count, noun)}"

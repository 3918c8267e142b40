"""Other people's text, made safe for a terminal."""


def inert(text: str) -> str:
    """The text on one line, with escape sequences and other invisible characters spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

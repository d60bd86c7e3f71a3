"""Small builders of programs and replies."""

START = "# EVOLVE-BLOCK-START\n"
END = "# EVOLVE-BLOCK-END\n"


def block(body):
    return START + body + END


def hunk(search, replace):
    return f"<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n"


def fence(text, tag=""):
    return f"```{tag}\n{text}```\n"

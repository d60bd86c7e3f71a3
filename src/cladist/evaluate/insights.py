from cladist.evaluate.sanitizer import MAX_TEXT  # noqa: F401
from cladist.evaluate.sanitizer import Sanitizer as Editor  # noqa: F401

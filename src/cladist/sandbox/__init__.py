"""Confined folders and processes. This package knows nothing of gates or scores.

It is also imported in the user's interpreter, so it keeps to Python 3.9 and its standard library.
"""

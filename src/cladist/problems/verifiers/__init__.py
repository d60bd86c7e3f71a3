"""Exact verifiers for the mathematical problems.

Evaluators import this package as ``verifiers``, in the user's interpreter, and a copied problem
carries it along. So it needs only NumPy, and its modules import each other by relative names.
"""

"""Tools for a collider analysis, around the classifier.

Weights may be negative, as event generators make them. A yield is always a sum of signed weights.
"""

__all__: list[str] = []

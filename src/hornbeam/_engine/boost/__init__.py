"""Boosting rounds: gradients, trees and the margins that they move."""

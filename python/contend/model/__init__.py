"""Learned functions, and the dynamics of a plant."""

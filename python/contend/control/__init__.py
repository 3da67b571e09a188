"""Planners, the controllers that they make, and the trial that picks among them."""

"""Pictures, as Matplotlib figures. They need no display; `figure.savefig(path)` writes one."""

from contend.plots.episodes import plot_episode
from contend.plots.learning import plot_runs
from contend.plots.slices import plot_slice

__all__ = ["plot_episode", "plot_runs", "plot_slice"]

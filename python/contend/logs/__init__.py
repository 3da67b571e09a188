"""Files and tables as `Transitions`, and back; see docs/logs.md."""

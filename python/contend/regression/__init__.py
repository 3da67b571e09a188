"""What `Regressor` adds to the competitive approximator."""

"""What a plant is asked to do: rewards, endings and limits, learned or given."""

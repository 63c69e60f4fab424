"""A fitted model: its figures, predictions and summary."""

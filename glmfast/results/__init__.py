"""The record of a fit, and what follows from it directly: tables, predictions and the summary."""

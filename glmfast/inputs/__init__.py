"""The arguments of a fit, read into rows that are complete and suit the family."""

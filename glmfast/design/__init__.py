"""Model matrices as blocks that are read in place. Nothing here knows about families."""

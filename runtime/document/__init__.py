"""The pipeline document: its model, its text form and the rules it must meet."""

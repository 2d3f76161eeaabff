"""Keys, secrets, variables, tokens and people. A refusal is a ValidationError, worded for the user."""

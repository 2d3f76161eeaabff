"""Language models. Only `conversation` is quick to import: the others take seconds, and load when first needed."""

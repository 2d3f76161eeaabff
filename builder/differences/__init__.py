"""What differs between two documents, in the words of the editor's forms. Pure functions."""

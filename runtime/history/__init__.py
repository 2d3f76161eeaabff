"""Turns calls and refusals into the records that the store keeps."""

"""The pages. They decide nothing about a document: forms and edits do."""

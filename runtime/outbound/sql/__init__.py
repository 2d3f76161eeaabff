"""Runs the SQL step's queries.

SQLAlchemy reads the URLs and pools the connections. Statements go to the drivers themselves: only there can rows be
streamed from any statement, a second statement be refused, and a running one be stopped.
"""

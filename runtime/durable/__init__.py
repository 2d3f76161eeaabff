"""Runs that can wait, and that go on after a crash: their journal, and how a flow is replayed over it."""

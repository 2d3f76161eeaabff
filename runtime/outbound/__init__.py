"""The one guarded way to reach other hosts over HTTP."""

"""Decides whether a relation holds, and says why."""

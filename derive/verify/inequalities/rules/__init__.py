"""The rules that reduce one goal to others, in a file for each kind."""

"""The built-in derivations. Each is a script, loaded the way a user's file is."""

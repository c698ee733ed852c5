"""From files to spans of mathematics: containers, TeX tokens and macros."""

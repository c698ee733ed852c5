"""The working behind each result: lines that are verified, and words that join them."""

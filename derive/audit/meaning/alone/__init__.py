"""What a formula means in a document that stands alone: its value at a test point."""

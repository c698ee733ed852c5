"""The zero test along ordered axes, where positions are whole numbers and sums have ends."""

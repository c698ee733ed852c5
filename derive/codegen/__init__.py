"""From verified results to modules: the IR, its passes, the back ends and their runtimes."""

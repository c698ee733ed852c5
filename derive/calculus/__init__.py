"""Works out results from definitions, and lists what each step leaves to be proved."""

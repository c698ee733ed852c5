"""What a derivation is made of: inputs, named quantities, claims and exports."""

"""Molecules from SMILES, through RDKit, which is imported only when one is read."""

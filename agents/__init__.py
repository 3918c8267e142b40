"""The stream processors: fan-out, sender, delay tiers, registrar, history and notices."""
